from homeassistant.components.switch import SwitchEntity

from . import PlugEntity


async def async_setup_entry(_hass, _entry, add):
    add([Relay("switch", "plug", "input_boolean.relay"), Relay("switch", "remembered", "input_boolean.remembered")])


class Relay(PlugEntity, SwitchEntity):
    @property
    def is_on(self):
        return self.hass.states.is_state(self.helper, "on")

    async def async_turn_on(self):
        await self.hass.services.async_call("input_boolean", "turn_on", {"entity_id": self.helper}, blocking=True)

    async def async_turn_off(self):
        await self.hass.services.async_call("input_boolean", "turn_off", {"entity_id": self.helper}, blocking=True)
