from homeassistant.config_entries import ConfigFlow


class PlugFlow(ConfigFlow, domain="tplink"):
    async def async_step_import(self, _data):
        return self.async_create_entry(title="plugs", data={})
