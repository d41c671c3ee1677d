# The helpers play the hardware. The integration in plug/ makes two plugs of them.
http:
  server_host: 127.0.0.1
  server_port: 8123
api:

input_boolean:
  relay: {initial: true}
  reachable: {initial: true}
  # This helper has no initial value, so Home Assistant restores it after a restart.
  remembered:

input_number:
  kilowatts: {min: 0, max: 1, step: 0.001, initial: 0.012}
  remembered: {min: 0, max: 100}

template:
  - switch:
      - name: optimistic
        turn_on: []
        turn_off: []
    sensor:
      - name: template
        state: "{{ states('sensor.plug') | float(0) }}"
        unit_of_measurement: kW
