//! Prints scenes: a heading, narration, and commands with what they really printed.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use outlive_lab::{CommandOutput, Lab, Plug};

use crate::site::NODES;

const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "31";
const YELLOW: &str = "33";
const CYAN: &str = "36";

/// A scene checks what it shows, so the demo fails rather than tell a false story.
pub struct Scene {
    pub title: &'static str,
    pub play: fn(&Stage),
}

pub struct Stage {
    programs: RefCell<Vec<Box<dyn Any>>>,
    plugs: BTreeMap<&'static str, Plug>,
    pub lab: Lab,
    pub outlive: PathBuf,
    colour: bool,
    played: usize,
}

impl Stage {
    pub fn new(lab: Lab, outlive: PathBuf) -> Self {
        let colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let plugs = NODES.map(|node| (node, lab.plug(node))).into();
        Self { programs: RefCell::default(), plugs, lab, outlive, colour, played: 0 }
    }

    /// Returns the smart plug in the node's power cable.
    pub fn plug(&self, node: &str) -> &Plug {
        &self.plugs[node]
    }

    /// Lets a program outlast its scene.
    pub fn keep_running(&self, program: impl Any) {
        self.programs.borrow_mut().push(Box::new(program));
    }

    pub fn play(&mut self, scenes: &[Scene]) {
        for scene in scenes {
            self.played += 1;
            println!("\n{}", self.paint(BOLD, &format!("{}. {}", self.played, scene.title)));
            (scene.play)(self);
        }
    }

    pub fn say(&self, text: &str) {
        println!("\n   {}", self.paint(DIM, &format!("# {text}")));
    }

    /// Runs kubectl, and shows the command and its output.
    pub fn kubectl(&self, args: &str) -> CommandOutput {
        self.show(self.lab.kubectl(args))
    }

    /// Runs outlive as the administrator, and shows the command and its output.
    pub fn outlive(&self, args: &str) -> CommandOutput {
        self.show(self.lab.run(&self.outlive, args, &self.lab.kubeconfig()))
    }

    /// Runs outlive as the administrator, and shows each line as soon as it is printed.
    pub fn follow_outlive(&self, args: &str) -> ExitStatus {
        println!("   {}", self.paint(CYAN, &format!("$ outlive {args}")));
        let mut process = self.lab.spawn(&self.outlive, args, &self.lab.kubeconfig());
        let mut shown = 0;
        loop {
            let has_ended = !process.is_running();
            let output = process.logs();
            // The last line may be half written.
            let lines = output.split_inclusive('\n').filter(|line| has_ended || line.ends_with('\n'));
            for line in lines.skip(shown) {
                println!("   {}", line.trim_end());
                shown += 1;
            }
            if has_ended {
                return process.wait();
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    fn show(&self, output: CommandOutput) -> CommandOutput {
        println!("   {}", self.paint(CYAN, &format!("$ {}", output.command)));
        for line in output.stderr.lines() {
            println!("   {}", self.paint(if line.starts_with("Warning") { YELLOW } else { RED }, line));
        }
        for line in output.stdout.lines() {
            println!("   {line}");
        }
        output
    }

    fn paint(&self, style: &str, text: &str) -> String {
        if self.colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
    }
}
