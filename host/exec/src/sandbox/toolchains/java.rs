//! Gives commands Maven's and Gradle's downloads, without the settings that hold passwords.

use std::path::{Path, PathBuf};

use super::{Toolchains, children, file_name, without_password};

/// The entries of `/etc/maven`, except for XML files that hold a password or can't be parsed.
pub fn system_settings() -> Vec<PathBuf> {
    let holds_secret = |path: &PathBuf| {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let Ok(settings) = roxmltree::Document::parse(&text) else { return true };
        settings.descendants().any(|node| {
            ["password", "passphrase", "httpHeaders"].contains(&node.tag_name().name())
                || node.text().is_some_and(|text| node.is_text() && without_password(text.trim()) != text.trim())
        })
    };
    children("/etc/maven")
        .into_iter()
        .filter(|path| !(file_name(path).ends_with(".xml") && holds_secret(path)))
        .collect()
}

impl Toolchains {
    pub(super) fn allow_java_downloads(&mut self) {
        let settings = std::fs::read_to_string(self.home.join(".m2/settings.xml")).unwrap_or_default();
        let configured = roxmltree::Document::parse(&settings).ok().and_then(|settings| {
            let folder = settings.descendants().find(|node| node.has_tag_name("localRepository"))?.text()?;
            Some(PathBuf::from(folder.trim().replace("${user.home}", self.home.to_str()?)))
        });
        let repository = configured.unwrap_or_else(|| self.home.join(".m2/repository"));
        if let Ok(repository) = repository.canonicalize() {
            self.allow(&repository);
            // Maven uses a download only with the mirror that it came from, unless it has no record of that mirror.
            let options = format!(
                "-Dmaven.repo.local={} -Daether.enhancedLocalRepository.trackingFilename=none",
                repository.display()
            );
            self.variables.insert("MAVEN_OPTS".into(), options.into());
        }
        self.set_up_wrapper_home("MAVEN_USER_HOME", "maven", &self.home.join(".m2"));

        let gradle = self.folder_or_default("GRADLE_USER_HOME", ".gradle");
        if gradle.join("caches/modules-2").is_dir() {
            self.allow(&gradle.join("caches/modules-2"));
            self.variables.insert("GRADLE_RO_DEP_CACHE".into(), gradle.join("caches").into());
        }
        self.set_up_wrapper_home("GRADLE_USER_HOME", "gradle", &gradle);
    }

    /// Gives a tool its own home, `work_folder`, with the releases that its wrapper has downloaded to `tool_home`.
    /// A wrapper locks a file beside each release, so they are linked one by one, without the lock files.
    fn set_up_wrapper_home(&mut self, variable: &'static str, work_folder: &'static str, tool_home: &Path) {
        self.work_folders.insert(variable, work_folder);
        let releases = tool_home.join("wrapper/dists");
        self.allow(&releases);
        for entry in children(&releases).iter().flat_map(children).flat_map(children) {
            if let Some(relative) = entry.strip_prefix(tool_home).ok().filter(|_| !file_name(&entry).ends_with(".lck"))
            {
                self.work_links.insert(Path::new(work_folder).join(relative), entry.clone());
            }
        }
    }
}
