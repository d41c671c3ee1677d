# What version 0.1.0 (commit b8a693e) stored, and what that meant. This file is a record: a test that fails on it has
# found a break. The fields that version 0.2.0 adds are marked.

tunedPods:
  annotation: &tuned '{"version":1,"notReady":30,"unreachable":30}'
  # Each is a running Pod of a ReplicaSet under the built-in policy, unless it says otherwise. `seconds` and
  # `afterwards` are its tolerations of not-ready and unreachable, before and after `outlive tune`.
  cases:
    under-this-policy:
      seconds: [30, 30]
      annotations: {outlive.dev/tuned: *tuned}
      reported: {result: already-tuned, code: null}
      afterwards: [30, 30]
    under-an-earlier-policy:
      seconds: [20, 25]
      annotations: {outlive.dev/tuned: '{"version":1,"notReady":20,"unreachable":25}'}
      reported: {result: tuned, code: null, notReady: 30, unreachable: 30}
      afterwards: [30, 30]
    half-the-authors:
      seconds: [20, 25]
      annotations: {outlive.dev/tuned: '{"version":1,"unreachable":25}'}
      reported: {result: tuned}
      afterwards: [20, 30]
    of-a-later-version:
      seconds: [20, 25]
      annotations: {outlive.dev/tuned: '{"version":2,"notReady":20,"unreachable":25}'}
      reported: {result: left, code: unreadable-mark}
      afterwards: [20, 25]
    exempted-since:
      seconds: [30, 30]
      annotations: {outlive.dev/tuned: *tuned, outlive.dev/ignore: slow-eviction}
      reported: {result: restored, code: exempt}
      afterwards: [300, 300]
    the-authors:
      seconds: [20, 25]
      reported: {result: left, code: authors-seconds}
      afterwards: [20, 25]
    of-a-job:
      owner: Job
      seconds: [300, 300]
      reported: {result: left, code: owner}
      afterwards: [300, 300]
    pinned:
      seconds: [300, 300]
      spec: {nodeSelector: {kubernetes.io/hostname: healthy}}
      reported: {result: left, code: pinned}
      afterwards: [300, 300]
    under-an-invalid-policy:
      namespace: misconfigured
      seconds: [300, 300]
      reported: {result: left, code: invalid-policy}
      afterwards: [300, 300]
  undone: {result: restored, code: undone}

outages:
  stored:
    version: 1
    outages:
    - node: edge-8
      began: "2001-01-01T00:00:10Z"
      ended: "2001-01-01T00:10:00Z"
      neededAPerson: true
      workloads:
      - {kind: Deployment, namespace: shop, name: web, forecast: recovers, forecastSeconds: 85, ready: 1,
        end: {backAfter: 87}}
      - {kind: Pod, namespace: shop, name: bare, forecast: lost, forecastSeconds: null, ready: 1, end: gone}
      leftOut: 3
    # Version 0.2.0 adds `downUntil`.
    - {node: edge-9, began: "2001-02-01T00:00:00Z", ended: "2001-02-01T00:02:00Z", downUntil: "2001-02-01T00:01:00Z",
      neededAPerson: false, workloads: [], leftOut: 0}
  # What the monitor records of the node `silent` in `tests/fixtures/site/outage.yaml`. The worst workload comes first.
  added:
    node: silent
    ended: null
    neededAPerson: true
    workloads: [{kind: Pod, namespace: shop, name: sensor, forecast: lost, forecastSeconds: null, end: null}]
    leftOut: 0

fencer:
  # Together they use every key, and every value of `mode` and `onLoss`. They are only checked: no device is called.
  configurations:
  - {version: 1, mode: observe, onLoss: wait, nodes: {board: {watchdog: true}}}
  - version: 1
    mode: enforce
    suspectAfter: 20
    forceAfter: 45
    bootGrace: 600
    returnAfter: 60
    powerOn: false
    onLoss: release
    acceptResetOnApiOutage: true
    nodes:
      board: {watchdog: true, neverPaused: true, verified: true}
      plugs:
        power:
        - tasmota: {url: "http://plug-1.example", relay: 1, credentials: plugs}
        - tasmota: {url: "https://plug-2.example", caFile: ca.crt}
        - tasmota:
            url: https://plug-3.example
            pinSha256: &pin aa0102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f
        - shelly: {url: "http://plug-4.example", relay: 0, credentials: plugs}
        - shelly: {url: "https://plug-5.example", caFile: ca.crt}
        - shelly: {url: "https://plug-6.example", pinSha256: [*pin]}
      servers:
        power:
        - redfish: {url: "https://bmc-1.example", system: System.Embedded.1, credentials: bmc, caFile: ca.crt}
        - redfish: {url: "https://bmc-2.example", credentials: bmc, pinSha256: *pin}
      guests:
        power:
        - proxmox: {url: "https://pve-1.example:8006", vmid: 100, credentials: pve, caFile: ca.crt}
        - proxmox:
            url: ["https://pve-1.example:8006", "https://pve-2.example:8006"]
            vmid: 101
            credentials: pve
            pinSha256: [*pin]
      ports:
        power:
        - snmp: {address: switch.example, poeGroup: 1, poePort: 7, credentials: community}
        - snmp: {address: "pdu.example:161", apcOutlet: 3, credentials: community}
      other:
        power:
        - command:
            agent: /usr/sbin/fence_ipmilan
            options: {ip: bmc-3.example, lanplus: 1}
            secretOptions: {hexadecimal_kg: bmc-key}
            credentials: bmc

  # The running fencer finds this configuration and this state, with the nodes under `watchdogs` added to both.
  lastGood: {version: 1, mode: observe, suspectAfter: 3600, forceAfter: 7200, onLoss: release, nodes: {}}
  state: &state
    version: 1
    writes: 1
    pause: null
    turn: null
    nodes: {}
    history: &history [{at: "2001-01-01T00:00:00Z", node: unplugged, reason: Released, message: It is released.}]
  reportOfTheLastGood:
    version: 1
    node: null
    mode: observe
    paused: false
    suspectAfter: 3600
    forceAfter: 7200
    onLoss: release
    # Version 0.2.0 adds this.
    mayChangePods: true
    nodes:
      healthy: {phase: heard, noRelease: {code: no-device}}
      silent: {phase: silent}
      unplugged: {phase: released}

  # The nodes are those of `tests/fixtures/site/outage.yaml`.
  report: &report
    version: 1
    node: spare
    mode: enforce
    paused: false
    suspectAfter: 20
    forceAfter: 45
    onLoss: wait
    problems: []
    warnings: []
    nodes:
      healthy:
        phase: heard
        wiring: aa6deefc1bd11505
        power: "on"
        delay: &late {code: would-lose, text: a bare Pod would be lost}
        noForce: &cordoned {code: cordoned, text: it is cordoned}
        watchdog: {duty: armed, isTheOnlyDevice: false, notArmed: null, releasesAfter: 60}
      scrapped: {phase: missing, noRelease: &gone {code: no-such-node, text: there is no such node}}
      silent:
        phase: silent
        power: mixed
        silentSince: "2001-01-01T00:00:00Z"
        waiting: &due {code: not-yet, text: it is not due yet, due: "2999-01-01T00:00:00Z"}
        watchdog:
          duty: idle
          isTheOnlyDevice: false
          notArmed: &busy {code: watchdog-busy, text: another program holds it}
          releasesAfter: null
      spare: {phase: testing}
      unplugged: {phase: released, power: "off"}

  # What `outlive fence status` makes of a state and a report.
  statuses:
  - state: *state
    report: *report
    exitStatus: 1
    json:
      mode: enforce
      pausedUntil: null
      replicas: 1
      history: *history
      nodes:
      - {name: healthy, state: heard, power: "on", silentSince: null, fenceable: true, notFenceable: null,
        notForceable: *cordoned, delayed: *late, waiting: null, watchdog: {armed: true, notArmed: null}}
      - {name: scrapped, state: missing, power: null, fenceable: false, notFenceable: *gone, watchdog: null}
      - {name: silent, state: silent, power: mixed, silentSince: "2001-01-01T00:00:00Z", waiting: *due,
        watchdog: {armed: false, notArmed: *busy}}
      - {name: spare, state: testing}
      - {name: unplugged, state: released, power: "off"}
  - state: *state
    report: &well {<<: *report, nodes: {healthy: {phase: heard, power: "on"}}}
    exitStatus: 0
    json: {nodes: [{name: healthy, fenceable: true}]}
  - state: {<<: *state, pause: {until: "2999-01-01T00:00:00Z", by: ada}}
    report: *well
    exitStatus: 1
    json: {pausedUntil: "2999-01-01T00:00:00Z", nodes: [{notFenceable: {code: paused, due: null}}]}
  - state: *state
    report: {<<: *well, mode: observe, problems: [its configuration is refused]}
    exitStatus: 1
    json: {mode: observe, nodes: [{notFenceable: {code: observing}}]}
  # Version 0.2.0 adds each node's times, with the evidence that they rest on.
  - state: *state
    report:
      <<: *report
      nodes:
        a: {phase: heard, afterPowerLoss: &reads {by: reads-off, seconds: 21}, afterHang: &cut {by: switch-off, seconds: 312}}
        b: {phase: heard, afterPowerLoss: &draw {by: no-draw, seconds: 22}, afterHang: &reset {by: watchdog, seconds: 61}}
    exitStatus: 0
    json: {nodes: [{afterPowerLoss: *reads, afterHang: *cut}, {afterPowerLoss: *draw, afterHang: *reset}]}

watchdogs:
  claim: {version: 1, boot: boot, follows: "7", duty: idle, wait: 60, device: /dev/watchdog0, isVirtual: false,
    rests: false, fault: null, incident: null}
  # Each node's Lease has that claim, with the fields under its own `claim` replaced. Its watchdog has passed its test,
  # unless the node is `untested`. The running fencer must then put `reported` into its report, `event` into its
  # history, and `state` into the node's record. A claim that the fencer cannot read is reported with no duty.
  nodes:
    idle: {claim: {}, reported: {duty: idle, isTheOnlyDevice: true, notArmed: {code: watchdog-not-accepted}}}
    watching: {claim: {duty: watching}, reported: {duty: watching}}
    changing: {claim: {duty: changing}, reported: {duty: changing}}
    armed: {claim: {duty: armed}, reported: {duty: armed}}
    testing: {claim: {duty: testing}, reported: {duty: testing}}
    revoked: {claim: {duty: armed}, revoked: boot, reported: {duty: null}}
    unreadable: {claim: {incident: {id: i, what: noSuchIncident}}, reported: {duty: null}}
    untested: {claim: {}, untested: true, reported: {notArmed: {code: watchdog-untested}}}
    virtual: {claim: {isVirtual: true}, reported: {notArmed: {code: watchdog-virtual}}}

    missing: {claim: {fault: {kind: missing, cause: c}}, reported: {notArmed: {code: watchdog-missing, text: c}}}
    busy: {claim: {fault: {kind: busy, cause: c}}, reported: {notArmed: {code: watchdog-busy}}}
    software: {claim: {fault: {kind: software, cause: c}}, reported: {notArmed: {code: watchdog-software}}}
    timeout: {claim: {fault: {kind: timeout, cause: c}}, reported: {notArmed: {code: watchdog-timeout}}}
    unfit: {claim: {fault: {kind: unfit, cause: c}}, reported: {notArmed: {code: watchdog-unfit}}}
    account: {claim: {fault: {kind: account, cause: c}}, reported: {notArmed: {code: watchdog-account}}}

    reset: {claim: {incident: {id: i, what: reset}}, reported: {duty: idle}, event: WatchdogReset, state: {incident: i}}
    would-reset: {claim: {incident: {id: i, what: wouldReset, seconds: 41}}, reported: {duty: idle}, event: WouldReset}
    killed: {claim: {incident: {id: i, what: killed}}, reported: {duty: idle}, event: WouldReset}
    test-begun: {claim: {incident: {id: i, what: testBegun}}, reported: {duty: idle}}
    test-reset: {claim: {incident: {id: i, what: testReset}}, reported: {duty: idle}}
    test-cut-short: {claim: {incident: {id: i, what: testCutShort}}, reported: {duty: idle}}
    test-failed:
      claim: {incident: {id: i, what: testFailed, fault: {kind: timeout, cause: c}}}
      reported: {duty: idle}

    # Version 0.2.0 adds these two.
    may-suspend: {claim: {maySuspend: true}, reported: {notArmed: {code: watchdog-may-suspend}}}
    distrusted:
      claim: {}
      untested: true
      nodeAnnotations: {outlive.dev/distrusted: '{"version":1,"devices":["snmp pdu:161"],"watchdog":true}'}
      reported: {notArmed: {code: watchdog-distrusted}}
      state: {distrusted: ["snmp pdu:161"], watchdogIsDistrusted: true}
