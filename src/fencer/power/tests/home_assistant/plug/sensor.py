from homeassistant.components.sensor import SensorEntity

from . import PlugEntity


async def async_setup_entry(_hass, _entry, add):
    add([Meter("plug", "input_number.kilowatts", "kW"), Meter("remembered", "input_number.remembered", "W")])


class Meter(PlugEntity, SensorEntity):
    def __init__(self, plug, helper, unit):
        super().__init__("sensor", plug, helper)
        self._attr_native_unit_of_measurement = unit

    @property
    def native_value(self):
        return float(self.hass.states.get(self.helper).state)
