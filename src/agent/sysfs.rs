//! Reads from `/sys` and `/proc` which watchdog has a number, and whether the machine can be paused or suspended.

use std::fs;
use std::path::{Path, PathBuf};

/// The firmware of a virtual machine reports a vendor or a product that begins with one of these.
const HYPERVISORS: [&str; 16] = [
    "Amazon EC2",
    "Apple Virtualization",
    "BHYVE",
    "Bochs",
    "Cloud Hypervisor",
    "Google Compute Engine",
    "innotek",
    "KubeVirt",
    "KVM",
    "OpenStack",
    "Parallels",
    "QEMU",
    "Virtual Machine",
    "VirtualBox",
    "VMware",
    "Xen",
];
/// These are the virtio types of a network card, a disk and a SCSI host. Real boards use other types, to reach their
/// coprocessors.
const VIRTUAL_HARDWARE: [&str; 3] = ["0x0001", "0x0002", "0x0008"];
/// These SMBIOS types of chassis are portable, from laptops to tablets.
const PORTABLE: [&str; 8] = ["8", "9", "10", "11", "14", "30", "31", "32"];
const DMI: &str = "sys/class/dmi/id";
const DEVICE_TREE: &str = "sys/firmware/devicetree/base";
const WATCHDOGS: &str = "sys/class/watchdog";

pub struct Sysfs {
    root: PathBuf,
}

impl Sysfs {
    pub fn of_this_machine() -> Sysfs {
        Sysfs { root: "/".into() }
    }

    /// Only an x86 processor reports a hypervisor. A machine that shows nothing of what it is counts as virtual.
    pub fn is_virtual(&self) -> bool {
        let processors = read(self.root.join("proc/cpuinfo"));
        let dmi = self.root.join(DMI);
        let tree = self.root.join(DEVICE_TREE);
        let names = ["sys_vendor", "product_name"].map(|file| read(dmi.join(file)));
        let board = read(tree.join("compatible"));
        let is_x86 = processors.lines().any(|line| line.starts_with("flags"));
        let is_unknown = !is_x86 && board.is_empty() && names.iter().all(String::is_empty);
        let mut virtio_types = self.list("sys/bus/virtio/devices").map(|device| read(device.join("device")));
        is_unknown
            || processors.split_whitespace().any(|flag| flag == "hypervisor")
            || names.iter().any(|name| HYPERVISORS.iter().any(|each| name.starts_with(each)))
            || board.contains("dummy-virt")
            || tree.join("hypervisor").exists()
            || virtio_types.any(|kind| VIRTUAL_HARDWARE.contains(&kind.as_str()))
    }

    /// A laptop suspends by itself, when its lid is closed or its battery runs low.
    pub fn may_suspend(&self) -> bool {
        // The battery of a mouse has the scope `Device`.
        let is_its_battery = |supply: PathBuf| {
            read(supply.join("type")) == "Battery" && read(supply.join("scope")) != "Device"
        };
        PORTABLE.contains(&read(self.root.join(DMI).join("chassis_type")).as_str())
            || self.list("proc/acpi/button/lid").next().is_some()
            || self.list("sys/class/power_supply").any(is_its_battery)
    }

    /// The fencer stores a passed test under this name. A board with two watchdogs may number them differently in its
    /// next boot. So the name includes the driver, and also the hardware's address if both have the same driver.
    pub fn name_of_watchdog(&self, number: u8) -> String {
        let identity = self.attribute_of_watchdog(number, "identity");
        let mut name = format!("/dev/watchdog{number}");
        if !identity.is_empty() {
            name += &format!(" ({identity})");
        }
        let alike = self.list(WATCHDOGS).filter(|each| read(each.join("identity")) == identity).count();
        if alike > 1
            && let Ok(hardware) = fs::read_link(self.watchdog(number).join("device"))
            && let Some(address) = hardware.file_name()
        {
            name += &format!(" at {}", address.display());
        }
        name
    }

    /// Returns an empty string if the kernel has no such file.
    pub fn attribute_of_watchdog(&self, number: u8, attribute: &str) -> String {
        read(self.watchdog(number).join(attribute))
    }

    fn watchdog(&self, number: u8) -> PathBuf {
        self.root.join(WATCHDOGS).join(format!("watchdog{number}"))
    }

    fn list(&self, folder: &str) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    type Files<'a> = &'a [(&'a str, &'a str)];

    const ARM: (&str, &str) = ("proc/cpuinfo", "Features\t: fp asimd");
    const X86: (&str, &str) = ("proc/cpuinfo", "flags\t\t: fpu vme");
    const PI: (&str, &str) =
        ("sys/firmware/devicetree/base/compatible", "raspberrypi,5-model-b\0brcm,bcm2712\0");

    /// A text that starts with `../` is the target of a link.
    fn ask<T>(files: Files, question: impl Fn(&Sysfs) -> T) -> T {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if text.starts_with("../") {
                std::os::unix::fs::symlink(text, path).unwrap();
            } else {
                fs::write(path, format!("{text}\n")).unwrap();
            }
        }
        question(&Sysfs { root: root.path().into() })
    }

    #[test]
    fn a_virtual_machine_is_detected_on_any_processor_and_an_unknown_machine_counts_as_virtual() {
        let cases: [(Files, bool); 12] = [
            (&[X86], false),
            (&[ARM, PI], false),
            (&[ARM, PI, ("sys/bus/virtio/devices/virtio0/device", "0x0007")], false),
            (&[ARM, ("sys/class/dmi/id/sys_vendor", "GIGABYTE")], false),
            (&[("proc/cpuinfo", "flags\t\t: fpu hypervisor")], true),
            (&[X86, ("sys/class/dmi/id/sys_vendor", "QEMU")], true),
            (&[ARM, ("sys/class/dmi/id/product_name", "Apple Virtualization Generic Platform")], true),
            (&[ARM, ("sys/firmware/devicetree/base/compatible", "linux,dummy-virt\0")], true),
            (&[ARM, PI, ("sys/firmware/devicetree/base/hypervisor/compatible", "xen,xen\0")], true),
            (&[ARM, PI, ("sys/bus/virtio/devices/virtio0/device", "0x0002")], true),
            (&[ARM, ("sys/class/dmi/id/product_name", "Virtual Machine")], true),
            (&[ARM], true),
        ];
        for (files, is_virtual) in cases {
            assert_eq!(ask(files, Sysfs::is_virtual), is_virtual, "{files:?}");
        }
    }

    #[test]
    fn a_laptop_may_suspend_and_a_small_server_with_a_wireless_mouse_does_not() {
        let battery = ("sys/class/power_supply/one/type", "Battery");
        let cases: [(Files, bool); 5] = [
            (&[("sys/class/dmi/id/chassis_type", "35"), ("sys/class/power_supply/AC/type", "Mains")], false),
            (&[battery, ("sys/class/power_supply/one/scope", "Device")], false),
            (&[battery], true),
            (&[("sys/class/dmi/id/chassis_type", "10")], true),
            (&[("proc/acpi/button/lid/LID0/state", "state: open")], true),
        ];
        for (files, may_suspend) in cases {
            assert_eq!(ask(files, Sysfs::may_suspend), may_suspend, "{files:?}");
        }
    }

    #[test]
    fn a_watchdog_keeps_its_stored_name_unless_another_could_be_taken_for_it() {
        let name = |files: Files| ask(files, |sysfs| sysfs.name_of_watchdog(0));
        let first = ("sys/class/watchdog/watchdog0/device", "../../../feaf0000.watchdog");
        let second = ("sys/class/watchdog/watchdog1/device", "../../../fd8e0000.watchdog");
        let identity = ("sys/class/watchdog/watchdog0/identity", "one");
        let other = |identity| ("sys/class/watchdog/watchdog1/identity", identity);
        assert_eq!(name(&[first]), "/dev/watchdog0");
        assert_eq!(name(&[first, identity, second, other("two")]), "/dev/watchdog0 (one)");
        assert_eq!(
            name(&[first, identity, second, other("one")]),
            "/dev/watchdog0 (one) at feaf0000.watchdog"
        );
        assert_eq!(name(&[first, second]), "/dev/watchdog0 at feaf0000.watchdog");
    }
}
