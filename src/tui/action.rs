//! Everything that a key can do. This one table feeds the keymap, the help, the config file and the docs.

pub struct Definition {
    pub action: Action,
    /// In the config file.
    pub name: &'static str,
    /// The default keys, parted by spaces.
    pub keys: &'static str,
    pub help: &'static str,
}

macro_rules! actions {
    ($($group:literal { $($action:ident $name:literal $keys:literal $help:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($($action,)*)* }

        pub const GROUPS: &[(&str, &[Definition])] =
            &[$(($group, &[$(Definition { action: Action::$action, name: $name, keys: $keys, help: $help },)*]),)*];
    };
}

actions! {
    "Move" {
        Down "down" "j down ctrl-n" "down a row",
        Up "up" "k up ctrl-p" "up a row",
        PageDown "page_down" "space pagedown ctrl-f" "down a page",
        PageUp "page_up" "b pageup ctrl-b" "up a page",
        HalfPageDown "half_page_down" "ctrl-d" "down half a page",
        HalfPageUp "half_page_up" "ctrl-u" "up half a page",
        First "first" "g home" "to the first row",
        Last "last" "G end" "to the last row; in the log, follow it",
        ScrollRight "scroll_right" ">" "scroll right",
        ScrollLeft "scroll_left" "<" "scroll left",
        NextPane "next_pane" "tab" "to the next pane",
        PreviousPane "previous_pane" "shift-tab" "to the previous pane",
        Open "open" "enter" "a node's full text; a source line's nodes; a result's node",
        Close "close" "esc" "close what is open, or clear the search and filter",
    }
    "Jump" {
        Input "input" "h left" "to an input (↑); in the module tree, fold",
        User "user" "l right" "to a user (↓); in the module tree, unfold",
        Sibling "sibling" ";" "to the next of those inputs, users or nodes",
        Back "back" "ctrl-o backspace" "back to before the last jump",
        Forward "forward" "ctrl-r" "forward again",
        NextGraph "next_graph" "]" "next graph, on the node's counterpart",
        PreviousGraph "previous_graph" "[" "previous graph, on the node's counterpart",
        NextCompile "next_compile" "}" "next compile",
        PreviousCompile "previous_compile" "{" "previous compile",
        GoTo "go_to" ":" "to a graph by number, kind, compile id or name",
        Search "search" "/" "search as you type",
        NextMatch "next_match" "n" "next match",
        PreviousMatch "previous_match" "N" "previous match",
    }
    "Ask" {
        Filter "filter" "f" "filter the nodes, as in cast:f32; tab completes",
        Find "find" "F" "find nodes in all graphs",
        Modules "modules" "m" "the module tree; enter filters by a module",
        Saved "saved" "s" "what is saved for backward",
        Events "events" "!" "next graph break, recompile, cache hit or error",
        Crash "crash" "x" "to the node that crashed",
        Trace "trace" "t" "trace a node or kernel through the stages",
        Diff "diff" "d" "compare with another graph",
        ReloadDiff "reload_diff" "D" "what the last reload changed",
        Picture "picture" "v" "draw the node's neighbourhood",
    }
    "Source" {
        OuterFrame "outer_frame" "u" "up the node's stack, to the caller",
        InnerFrame "inner_frame" "U" "down the node's stack",
        SourceDiff "source_diff" "c" "how the file has changed since the dump",
        Edit "edit" "e" "open $EDITOR at the line",
        Copy "copy" "y" "copy the node; in the source, its file:line",
    }
    "View" {
        MoreContext "more_context" "+ =" "more context",
        LessContext "less_context" "-" "less context",
        Log "log" "L" "the log, at this graph's place",
        Zoom "zoom" "z" "give the pane the whole screen",
        Redraw "redraw" "ctrl-l" "redraw",
        Help "help" "? f1" "list the keys",
        Suspend "suspend" "ctrl-z" "suspend",
        Quit "quit" "q ctrl-c" "quit",
    }
}

pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    GROUPS.iter().flat_map(|(_, definitions)| *definitions)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_these_keys() {
        let row = |definition: &super::Definition| {
            format!("| `{}` | `{}` | {} |\n", definition.keys.replace(' ', "` `"), definition.name, definition.help)
        };
        let table = format!(
            "| Keys | Action | What it does |\n| --- | --- | --- |\n{}\n",
            String::from_iter(super::definitions().map(row))
        );
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md")).unwrap();
        assert!(manual.contains(&table), "docs/commands.md should have this table:\n{table}");
    }
}
