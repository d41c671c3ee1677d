"""Runs Home Assistant in the current folder, with only the integrations of its configuration.yaml and the plugs.

The command `hass` would also load analytics, backups and the frontend. This writes an administrator's token to the
file `token`, and an ordinary user's to `user-token`.
"""

import asyncio
import logging
from datetime import timedelta
from pathlib import Path

from homeassistant import bootstrap, config, config_entries, core, core_config, loader, setup
from homeassistant.auth import const, models


async def write_token(hass, name, group):
    if Path(name).exists():
        return
    user = await hass.auth.async_create_user(name, group_ids=[group])
    refresh_token = await hass.auth.async_create_refresh_token(
        user,
        client_name=name,
        token_type=models.TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN,
        access_token_expiration=timedelta(days=1),
    )
    Path(name).write_text(hass.auth.async_create_access_token(refresh_token))


async def main():
    hass = core.HomeAssistant(str(Path.cwd()))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, {})
    await write_token(hass, "token", const.GROUP_ID_ADMIN)
    await write_token(hass, "user-token", const.GROUP_ID_USER)
    for domain in ["homeassistant", *settings, "tplink"]:
        assert await setup.async_setup_component(hass, domain, settings), domain
    if not hass.config_entries.async_entries("tplink"):
        await hass.config_entries.flow.async_init("tplink", context={"source": "import"})
    await hass.async_run()


logging.basicConfig(level=logging.INFO)
asyncio.run(main())
