"""Simulates metering plugs, whose hardware is the helpers of configuration.yaml.

The driver accepts only a device of an integration that it knows, so this one takes the name `tplink`.
"""

from homeassistant.helpers.entity import Entity
from homeassistant.helpers.event import async_track_state_change_event

PLATFORMS = ["switch", "sensor"]
REACHABLE = "input_boolean.reachable"


async def async_setup_entry(hass, entry):
    await hass.config_entries.async_forward_entry_setups(entry, PLATFORMS)
    return True


async def async_unload_entry(hass, entry):
    return await hass.config_entries.async_unload_platforms(entry, PLATFORMS)


class PlugEntity(Entity):
    _attr_should_poll = False

    def __init__(self, domain, plug, helper):
        self.entity_id = self._attr_unique_id = f"{domain}.{plug}"
        self._attr_device_info = {"identifiers": {("tplink", plug)}, "name": plug}
        self.helper = helper

    @property
    def available(self):
        return self.hass.states.is_state(REACHABLE, "on")

    async def async_added_to_hass(self):
        async def report(_event):
            self.async_write_ha_state()

        self.async_on_remove(async_track_state_change_event(self.hass, [self.helper, REACHABLE], report))
