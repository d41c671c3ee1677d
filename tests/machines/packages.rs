//! Unpacks Debian's and conda-forge's packages into folders that are built once.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::shell::{run, run_in};

/// Returns the cached folder of this recipe. If there is none, `build` makes it as `out`, inside the folder that it gets.
pub fn built_once(name: &str, recipe: impl Hash, build: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    recipe.hash(&mut hasher);
    let cache = outlive_lab::cache_folder();
    let folder = cache.join(format!("{name}-{:016x}", hasher.finish()));
    fs::create_dir_all(&cache).unwrap();
    let lock = File::create(cache.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    if !folder.exists() {
        eprintln!("Building {} (once)", folder.display());
        // This also removes what an interrupted build left.
        let work = cache.join(format!("{name}-work"));
        let _ = fs::remove_dir_all(&work);
        fs::create_dir_all(work.join("out")).unwrap();
        build(&work);
        fs::rename(work.join("out"), &folder).unwrap();
        fs::remove_dir_all(&work).unwrap();
    }
    folder
}

/// Unpacks exactly these Debian packages into the folder `into` of `work`, and runs none of their scripts.
pub fn unpack_debian(work: &Path, packages: &str, into: &str) {
    let downloads = work.join("packages").join(into);
    fs::create_dir_all(&downloads).unwrap();
    run_in(&downloads, &format!("apt-get download -qq {packages}"));
    for package in fs::read_dir(&downloads).unwrap() {
        run(Command::new("dpkg").arg("-x").arg(package.unwrap().path()).arg(work.join(into)));
    }
}

/// Returns the folder that holds the packages' programs.
pub fn install_conda(work: &Path, packages: &str) -> PathBuf {
    let create = "micromamba create --yes --quiet --override-channels --channel conda-forge --prefix ./conda";
    run_in(work, &format!("{create} {packages}"));
    work.join("conda/bin")
}
