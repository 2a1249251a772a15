//! What the tests need to know of a page of Markdown.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[derive(Default)]
pub struct Page {
    pub text: String,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
    /// What follows the opening fence of each block of code.
    pub languages: Vec<String>,
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::parse(&std::fs::read_to_string(root().join(path)).unwrap())
    }

    pub fn parse(text: &str) -> Self {
        let (mut page, mut words) = (Self::default(), String::new());
        for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    page.languages.push(language.into_string());
                }
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Text(text) | Event::Code(text) => words += &text,
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&words),
                _ => {}
            }
        }
        page.text = text.into();
        page
    }

    /// Names a heading as GitHub does.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|it| it.is_alphanumeric() || "-_".contains(it));
        let numbered = (1..).map(|number| format!("{name}-{number}"));
        let mut candidates = [name.clone()].into_iter().chain(numbered);
        let free = candidates.find(|it| !self.anchors.contains(it));
        self.anchors.extend(free);
    }
}
