//! Opens a port, so that `[::]` means every address on any node.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use rustix::io::Errno;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};

const BACKLOG: u32 = 1024;

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    open(address).or_else(|error| match ipv4_fallback(address, &error) {
        Some(address) => open(address),
        None => Err(error),
    })
}

fn open(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    if address.is_ipv6() {
        // Without this, the node's net.ipv6.bindv6only would decide whether IPv4 clients can connect.
        SockRef::from(&socket).set_only_v6(false)?;
    }
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Returns `0.0.0.0` in place of `[::]`, if the error shows that the kernel was booted without IPv6.
fn ipv4_fallback(address: SocketAddr, error: &io::Error) -> Option<SocketAddr> {
    if address.ip() != Ipv6Addr::UNSPECIFIED || Errno::from_io_error(error) != Some(Errno::AFNOSUPPORT) {
        return None;
    }
    Some(SocketAddr::from((Ipv4Addr::UNSPECIFIED, address.port())))
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;
    use std::process::Command;

    use super::*;

    /// This variable holds the addresses to try, in the copy of the test that runs in a network namespace.
    const CLIENTS: &str = "OUTLIVE_TEST_CLIENTS";

    #[tokio::test]
    async fn every_address_answers_whatever_the_nodes_ipv6_settings() {
        if let Ok(clients) = std::env::var(CLIENTS) {
            let _listener = bind("[::]:8443".parse().unwrap()).unwrap();
            for host in clients.split(' ') {
                TcpStream::connect((host, 8443)).expect(host);
            }
            return;
        }
        for (setting, clients) in [("bindv6only", "127.0.0.1 ::1"), ("conf/all/disable_ipv6", "127.0.0.1")] {
            let script = format!("ip link set lo up && echo 1 >/proc/sys/net/ipv6/{setting} && exec \"$@\"");
            let output = Command::new("unshare")
                .args(["--map-root-user", "--net", "sh", "-c", &script, "sh"])
                .arg(std::env::current_exe().unwrap())
                .arg("every_address_answers_whatever_the_nodes_ipv6_settings")
                .env(CLIENTS, clients)
                .output()
                .unwrap();
            assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{setting}: {output:?}");
        }
    }

    #[test]
    fn only_a_kernel_without_ipv6_turns_every_address_into_every_ipv4_address() {
        let instead = |address: &str, errno: Errno| ipv4_fallback(address.parse().unwrap(), &errno.into());
        assert_eq!(instead("[::]:8443", Errno::AFNOSUPPORT), Some("0.0.0.0:8443".parse().unwrap()));
        assert_eq!(instead("[::]:8443", Errno::ADDRINUSE), None);
        assert_eq!(instead("[::1]:8443", Errno::AFNOSUPPORT), None);
    }
}
