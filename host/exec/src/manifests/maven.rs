//! `pom.xml`.

use roxmltree::{Document, Node};

use super::{Contents, Dependency};

/// `url` is the homepage, and `scm` is the repository.
const DESCRIPTIVE: [&str; 7] = ["version", "description", "developers", "contributors", "licenses", "url", "scm"];

pub(super) fn pom(text: &str) -> Result<Contents, String> {
    let document = Document::parse(text).map_err(|error| error.to_string())?;
    let mut contents = Contents::default();
    let mut seen = Vec::new();
    for section in elements(document.root_element()) {
        let name = section.tag_name().name();
        if seen.contains(&name) {
            return Err(format!("it repeats the element `{name}`"));
        }
        seen.push(name);
        if name == "dependencies" {
            for element in elements(section) {
                let name = format!(
                    "{}:{}",
                    field(element, "groupId").unwrap_or_default(),
                    field(element, "artifactId").unwrap_or_default()
                );
                let dependency = Dependency::new(&name, field(element, "version").unwrap_or_default());
                let details = text[element.range()].to_owned();
                contents.add(name, Dependency { details, ..dependency }.with_source(field(element, "systemPath")));
            }
        } else if !DESCRIPTIVE.contains(&name) {
            *contents.settings.entry(String::new()).or_default() += &text[section.range()];
        }
    }
    Ok(contents)
}

fn elements<'a>(parent: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(Node::is_element)
}

/// The text of a child element.
fn field<'a>(parent: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    Some(elements(parent).find(|element| element.tag_name().name() == name)?.text().unwrap_or_default().trim())
}
