//! What surrounds a page's content.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::links::Link;

/// The style sheet of every page, for light and dark.
const STYLE: &str = include_str!("style.css");

/// The `head` of every page.
pub fn head(title: &str) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            link rel="icon" href="data:,";
            title { (title) }
            style { (PreEscaped(STYLE)) }
        }
    }
}

/// The server around its pages. They have no scripts, and load nothing.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// Its address with no slash at the end, or nothing.
    pub base: &'a str,
    /// Whether its front page lists collections.
    pub has_collections: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Width {
    Text,
    Table,
}

impl Frame<'_> {
    pub(crate) fn page(
        self,
        title: &str,
        trail: &[Link],
        width: Width,
        content: &Markup,
    ) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                (head(title))
                body.wide[width == Width::Table] {
                    nav {
                        @if self.has_collections { a href={ (self.base) "/" } { "Collections" } }
                        @for link in trail { a href=(link.address) { (link.text) } }
                    }
                    main { (content) }
                    footer { "Served by Attestory. Programs can use " a href={ (self.base) "/openapi.json" } { "the API" } "." }
                }
            }
        };
        page.into_string()
    }

    /// The page that says why a request is refused.
    pub fn refusal(self, title: &str, message: &str) -> String {
        let content = html! {
            header.title { h1 { (title) } p.lead { (message) } }
            p { a href={ (self.base) "/" } { "Go to the start" } }
        };
        self.page(title, &[], Width::Text, &content)
    }

    /// The page of a collection that has no release.
    pub fn unreleased(self, name: &str) -> String {
        let content = html! { header.title { h1 { (name) } p.lead { "It has no releases yet." } } };
        self.page(name, &[], Width::Text, &content)
    }
}
