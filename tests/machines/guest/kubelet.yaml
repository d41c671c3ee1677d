# Heartbeats and every other timer keep their defaults.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
enableServer: false
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
# A CPU limit that suits a real core would starve an emulated one.
cpuCFSQuota: false
# No registry could bring an image back.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 20Mi}
