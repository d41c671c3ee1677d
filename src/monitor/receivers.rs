//! Finds the hook and the heartbeat in the flags and in the files of `--notify-dir`, and follows those files.
//!
//! The folder is a mounted Secret, which can appear, change and vanish while the monitor runs. A bad value never
//! replaces a good one, so that a typing mistake does not end the alarms.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::decide::message::{HookMessage, MessageBody};
use super::heartbeat::Heartbeat;
use super::notify::{NotifyFormat, NotifyHook};
use super::record_keeper::RecordKeeper;

const URL_FILE: &str = "url";
const FORMAT_FILE: &str = "format";
const HEARTBEAT_FILE: &str = "heartbeat-url";
const CA_FILE: &str = "ca.crt";
const POLL: Duration = Duration::from_secs(1);

/// Each flag wins over its file in `folder`.
pub struct ReceiverSettings {
    pub url: Option<String>,
    pub format: Option<NotifyFormat>,
    pub heartbeat_url: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub folder: Option<PathBuf>,
}

/// An error names `origin`, which is a flag or a file, in place of the text.
struct Setting {
    text: String,
    origin: String,
}

impl ReceiverSettings {
    /// Fails if a flag has a bad URL. Unlike a file, a flag cannot be corrected while the monitor runs.
    pub fn check_flags(&self) -> Result<()> {
        if let Some(url) = &self.url {
            NotifyHook::new(url, "--notify", self.format, self.ca_file.as_deref())?;
        }
        if let Some(url) = &self.heartbeat_url {
            Heartbeat::new(url, "--heartbeat-url", self.ca_file.as_deref())?;
        }
        Ok(())
    }

    pub fn hook(&self) -> Result<Option<NotifyHook>> {
        let Some(url) = self.flag_or_file("--notify", self.url.as_deref(), URL_FILE)? else {
            return Ok(None);
        };
        NotifyHook::new(&url.text, &url.origin, self.format()?, self.ca_file()?.as_deref()).map(Some)
    }

    fn heartbeat(&self) -> Result<Option<Heartbeat>> {
        let Some(url) =
            self.flag_or_file("--heartbeat-url", self.heartbeat_url.as_deref(), HEARTBEAT_FILE)?
        else {
            return Ok(None);
        };
        Heartbeat::new(&url.text, &url.origin, self.ca_file()?.as_deref()).map(Some)
    }

    fn format(&self) -> Result<Option<NotifyFormat>> {
        if self.format.is_some() {
            return Ok(self.format);
        }
        let Some(Setting { text, origin }) = self.file(FORMAT_FILE)? else { return Ok(None) };
        // The error leaves out the text, which may be a URL under the wrong key.
        NotifyFormat::from_str(&text, false).map(Some).map_err(|_| {
            let formats: Vec<_> = NotifyFormat::value_variants().iter().map(ToString::to_string).collect();
            anyhow!("{origin} must hold one of these formats: {}", formats.join(", "))
        })
    }

    fn ca_file(&self) -> Result<Option<PathBuf>> {
        if self.ca_file.is_some() || self.file(CA_FILE)?.is_none() {
            return Ok(self.ca_file.clone());
        }
        Ok(self.folder.as_ref().map(|folder| folder.join(CA_FILE)))
    }

    fn flag_or_file(&self, flag: &str, value: Option<&str>, file: &str) -> Result<Option<Setting>> {
        match value {
            Some(text) => Ok(Some(Setting { text: text.into(), origin: flag.into() })),
            None => self.file(file),
        }
    }

    /// Returns `None` if the file is missing or empty.
    fn file(&self, name: &str) -> Result<Option<Setting>> {
        let Some(folder) = &self.folder else { return Ok(None) };
        let path = folder.join(name);
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if text.trim().is_empty() {
            return Ok(None);
        }
        Ok(Some(Setting { text: text.trim().into(), origin: path.display().to_string() }))
    }

    /// Returns what each file holds, only to tell whether one has changed.
    fn contents(&self) -> Vec<Result<Vec<u8>, ErrorKind>> {
        let mut paths = Vec::from_iter(self.ca_file.clone());
        if let Some(folder) = &self.folder {
            paths.extend([URL_FILE, FORMAT_FILE, HEARTBEAT_FILE, CA_FILE].map(|name| folder.join(name)));
        }
        paths.iter().map(|path| std::fs::read(path).map_err(|error| error.kind())).collect()
    }
}

/// The hook and the heartbeat that are in use.
#[derive(Default)]
pub struct Receivers {
    hook: Mutex<Option<Arc<NotifyHook>>>,
    heartbeat: Mutex<Option<Arc<Heartbeat>>>,
    /// The user has set a receiver, but the monitor can use neither that one nor an older one.
    cannot_post: AtomicBool,
}

impl Receivers {
    /// Reads the settings once. The returned future then follows their files for ever.
    pub fn start(
        settings: ReceiverSettings,
        keeper: Arc<RecordKeeper>,
    ) -> (Arc<Receivers>, impl Future<Output = ()>) {
        let receivers = Arc::new(Receivers::default());
        // The contents are read before each load, so a change during a load causes another load.
        let mut loaded = settings.contents();
        receivers.load(&settings, &keeper);
        (receivers.clone(), async move {
            loop {
                tokio::time::sleep(POLL).await;
                let contents = settings.contents();
                if contents != loaded {
                    loaded = contents;
                    receivers.load(&settings, &keeper);
                }
            }
        })
    }

    pub fn hook(&self) -> Option<Arc<NotifyHook>> {
        self.hook.lock().clone()
    }

    pub fn heartbeat(&self) -> Option<Arc<Heartbeat>> {
        self.heartbeat.lock().clone()
    }

    pub fn cannot_post(&self) -> bool {
        self.cannot_post.load(Ordering::Relaxed)
    }

    fn load(&self, settings: &ReceiverSettings, keeper: &RecordKeeper) {
        let had_a_hook = self.hook().is_some();
        let hook_problem = replace(&self.hook, settings.hook(), "receiver");
        let has_a_hook = self.hook().is_some();
        self.cannot_post.store(!has_a_hook && hook_problem.is_some(), Ordering::Relaxed);
        let heartbeat_problem = replace(&self.heartbeat, settings.heartbeat(), "heartbeat URL");
        tracing::info!(
            notifies = has_a_hook,
            calls_a_heartbeat_url = self.heartbeat().is_some(),
            "read the notification settings"
        );

        let mut state = keeper.lock();
        // With a bad URL too the user wants messages, so they wait for a good one.
        if has_a_hook || hook_problem.is_some() {
            state.open_the_outbox(keeper.uptime());
        }
        if has_a_hook {
            state.schedule.forget_failures();
            state.hook_problem = None;
        } else if had_a_hook {
            tracing::warn!("the receiver's URL was removed, so messages wait until there is one again");
            state.hook_problem = Some("its URL was removed".into());
        }
        let problems: Vec<_> = hook_problem.into_iter().chain(heartbeat_problem).collect();
        for problem in &problems {
            if state.settings_problems.contains(problem) {
                continue;
            }
            tracing::error!(problem, "a notification setting is wrong");
            if has_a_hook {
                state.queue(problem_message(problem));
            }
        }
        state.settings_problems = problems;
    }
}

/// Keeps the value in use if the new one is bad, and then returns the problem.
fn replace<T>(in_use: &Mutex<Option<Arc<T>>>, new: Result<Option<T>>, name: &str) -> Option<String> {
    let mut in_use = in_use.lock();
    match new {
        Ok(new) => {
            *in_use = new.map(Arc::new);
            None
        }
        Err(error) if in_use.is_some() => Some(format!(
            "the monitor cannot use the new {name}, and keeps the old one until it restarts: {error:#}"
        )),
        Err(error) => Some(format!("the monitor cannot use the {name}: {error:#}")),
    }
}

fn problem_message(problem: &str) -> HookMessage {
    let text = format!("Correct outlive's notification Secret.\nThe cause: {problem}");
    // The id is random, so that the same mistake is posted again on another day.
    let id = format!("{:016x}", fastrand::u64(..));
    HookMessage::new(id, Timestamp::now(), "monitor-problem", MessageBody::Text(text))
}
