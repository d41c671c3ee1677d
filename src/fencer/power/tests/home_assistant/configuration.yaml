# The helpers play the hardware. Each pair of a switch and a sensor is one kind of plug.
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
      - name: plug
        state: "{{ is_state('input_boolean.relay', 'on') }}"
        availability: "{{ is_state('input_boolean.reachable', 'on') }}"
        turn_on: {action: input_boolean.turn_on, target: {entity_id: input_boolean.relay}}
        turn_off: {action: input_boolean.turn_off, target: {entity_id: input_boolean.relay}}
      - name: optimistic
        turn_on: []
        turn_off: []
      - name: remembered
        state: "{{ is_state('input_boolean.remembered', 'on') }}"
        turn_on: {action: input_boolean.turn_on, target: {entity_id: input_boolean.remembered}}
        turn_off: {action: input_boolean.turn_off, target: {entity_id: input_boolean.remembered}}
    sensor:
      - name: plug
        state: "{{ states('input_number.kilowatts') }}"
        unit_of_measurement: kW
      - name: remembered
        state: "{{ states('input_number.remembered') }}"
        unit_of_measurement: W
