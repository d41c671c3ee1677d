//! Asks the user for a confirmation, or for a secret.

use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, bail, ensure};

use super::flags::Driver;
use crate::cli::output::answers_yes;

pub fn has_a_terminal() -> bool {
    stdin().is_terminal()
}

pub fn confirm(question: &str) -> Result<()> {
    ensure!(answers_yes(format_args!("{question} [y/N]"))?, "not confirmed; nothing was changed");
    Ok(())
}

/// Names the secret that a driver needs.
pub fn secret_name(driver: Driver) -> &'static str {
    match driver {
        Driver::Shelly | Driver::Tasmota | Driver::Redfish => "password",
        Driver::HomeAssistant => "long-lived access token",
        Driver::Proxmox => "API token (USER@REALM!TOKEN=SECRET)",
        Driver::Snmp => "community",
    }
}

/// Returns the line that the Secret must hold. A terminal does not show what is typed.
pub fn credentials(driver: Driver, user: Option<&str>) -> Result<String> {
    let prefix = match (driver, user) {
        (_, Some(user)) => format!("{user}:"),
        (Driver::Shelly | Driver::Tasmota | Driver::Redfish, None) => {
            bail!("name the user with --user; a plug's user is admin")
        }
        (Driver::HomeAssistant | Driver::Proxmox | Driver::Snmp, None) => String::new(),
    };
    let name = secret_name(driver);
    let text = if has_a_terminal() {
        let terminal = console::Term::stderr();
        ensure!(terminal.is_term(), "standard error is no terminal, so pipe the {name} into standard input");
        terminal.write_str(&format!("The {name}: "))?;
        terminal.read_secure_line()
    } else {
        std::io::read_to_string(stdin())
    };
    let text = text.with_context(|| format!("cannot read the {name}"))?;
    let secret = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    ensure!(
        !secret.is_empty(),
        "the {name} is missing; type it at the prompt, or pipe it into standard input"
    );
    ensure!(!secret.contains(char::is_control), "the {name} must be one line of text");
    Ok(prefix + secret)
}
