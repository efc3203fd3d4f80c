//! Maven's and Gradle's downloads, without the settings that hold passwords.

use std::path::{Path, PathBuf};

use super::{Toolchains, children, file_name, without_password};

/// `/etc/maven`, less any file that has a password in it.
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
    pub(super) fn lend_java_downloads(&mut self) {
        let settings = std::fs::read_to_string(self.home.join(".m2/settings.xml")).unwrap_or_default();
        let named = roxmltree::Document::parse(&settings).ok().and_then(|settings| {
            let folder = settings.descendants().find(|node| node.has_tag_name("localRepository"))?.text()?;
            Some(PathBuf::from(folder.trim().replace("${user.home}", self.home.to_str()?)))
        });
        let repository = named.unwrap_or_else(|| self.home.join(".m2/repository"));
        if let Ok(repository) = repository.canonicalize() {
            self.allow(&repository);
            // Maven takes a download only from the mirror that it came from, unless it can't tell which that was.
            let options = format!(
                "-Dmaven.repo.local={} -Daether.enhancedLocalRepository.trackingFilename=none",
                repository.display()
            );
            self.variables.insert("MAVEN_OPTS".into(), options.into());
        }
        self.lend_wrapper("MAVEN_USER_HOME", "maven", &self.home.join(".m2"));

        let gradle = self.located("GRADLE_USER_HOME", ".gradle");
        if gradle.join("caches/modules-2").is_dir() {
            self.allow(&gradle.join("caches/modules-2"));
            self.variables.insert("GRADLE_RO_DEP_CACHE".into(), gradle.join("caches").into());
        }
        self.lend_wrapper("GRADLE_USER_HOME", "gradle", &gradle);
    }

    /// Gives a tool a home of its own, with the releases that its wrapper has downloaded. A wrapper locks a file
    /// beside each, so they are linked one by one.
    fn lend_wrapper(&mut self, variable: &'static str, own: &'static str, theirs: &Path) {
        self.own_folders.insert(variable, own);
        let releases = theirs.join("wrapper/dists");
        self.allow(&releases);
        for entry in children(&releases).iter().flat_map(children).flat_map(children) {
            if let Some(below) = entry.strip_prefix(theirs).ok().filter(|_| !file_name(&entry).ends_with(".lck")) {
                self.own_links.insert(Path::new(own).join(below), entry.clone());
            }
        }
    }
}
