//! Prints scenes: a heading, narration, and commands with what they really printed.

use std::any::Any;
use std::cell::RefCell;
use std::io::IsTerminal;
use std::path::PathBuf;

use outlive_lab::{CommandOutput, Lab};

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
    pub lab: Lab,
    pub outlive: PathBuf,
    colour: bool,
    played: usize,
}

impl Stage {
    pub fn new(lab: Lab, outlive: PathBuf) -> Self {
        let colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        Self { programs: RefCell::default(), lab, outlive, colour, played: 0 }
    }

    /// Lets a program or a plug outlast its scene.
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
