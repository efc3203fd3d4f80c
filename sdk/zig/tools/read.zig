//! Reads this task's view of the repository.

const std = @import("std");
const abi = @import("../abi.zig");
const memory = @import("../memory.zig");
const Error = @import("../failures.zig").Error;
const c = abi.c;

/// A range of lines, counted from 1, that includes both ends.
pub const Span = struct { first_line: u32, last_line: u32 };

pub const Excerpt = struct {
    path: ?[]const u8,
    first_line: u32,
    total_lines: u32,
    bytes: []const u8,
    truncated: bool,
    uri: []const u8,

    /// The excerpt as text. Bytes that aren't UTF-8 become U+FFFD.
    pub fn text(excerpt: Excerpt) []const u8 {
        return memory.validText(excerpt.bytes);
    }
};

pub const Hit = struct { path: []const u8, line: u32, text: []const u8, uri: []const u8 };
pub const Hits = struct { hits: []const Hit, truncated: bool };
pub const Listing = struct { paths: []const []const u8, truncated: bool };
/// A hit, with the lines before and after it.
pub const Passage = struct { hit: Hit, before: []const []const u8, after: []const []const u8 };
pub const Passages = struct { passages: []const Passage, truncated: bool };

pub const Commit = struct {
    id: []const u8,
    author: []const u8,
    /// In RFC 3339.
    date: []const u8,
    message: []const u8,
    /// The first 50 files that the commit changed and this role may read.
    paths: []const []const u8,
};

pub const Commits = struct { commits: []const Commit, truncated: bool };
/// What the role may read besides its view. `dependencies` are the folders that hold their source.
pub const Extras = struct { history: bool, dependencies: []const []const u8 };

/// A file that was not read whole.
pub const UnreadSource = struct { path: []const u8, cause: []const u8, detail: []const u8 };
/// `sources` has the first 1,000 of `count`.
pub const UnreadList = struct { sources: []const UnreadSource, count: u32 };
pub const Document = struct { excerpt: Excerpt, place: ?[]const u8, unread: ?UnreadSource };

pub const Quote = struct {
    path: []const u8,
    text: []const u8,
    /// The sentence or row of `text` that fits the question best.
    sentence: []const u8,
    /// The cell or the labelled part of that which does, or else all of it.
    value: []const u8,
    score: u32,
    uri: []const u8,
};

pub const Quotes = struct { quotes: []const Quote, is_mentioned: bool, keywords: []const []const u8 };

/// Lists the paths that match a glob. If the listing is truncated, pass its last path as `after` to get more.
pub fn listFiles(glob: []const u8, after: ?[]const u8) Error!Listing {
    return abi.call(Listing, c.remit_role_read_list_files, .{ glob, after });
}

/// Lists every path that matches a glob, fetching as many pages as that takes.
pub fn allFiles(glob: []const u8) Error![]const []const u8 {
    var paths: std.ArrayList([]const u8) = .empty;
    while (true) {
        const page = try listFiles(glob, paths.getLastOrNull());
        paths.appendSlice(memory.arena, page.paths) catch memory.outOfMemory();
        if (!page.truncated) return paths.items;
    }
}

/// Reads a file's exact bytes, or those of some of its lines.
pub fn readFile(path: []const u8, lines: ?Span) Error!Excerpt {
    return abi.call(Excerpt, c.remit_role_read_read_file, .{ path, lines });
}

/// Like `readFile`, but gives a UTF-16 file's text as UTF-8, and leaves out a byte order mark.
pub fn readText(path: []const u8, lines: ?Span) Error!Excerpt {
    return abi.call(Excerpt, c.remit_role_read_read_text, .{ path, lines });
}

/// Like `readText`, but gives the file as it was before the subject's change, or before this task's own edits.
pub fn readBase(path: []const u8, lines: ?Span) Error!Excerpt {
    return abi.call(Excerpt, c.remit_role_read_read_base, .{ path, lines });
}

/// Finds the lines that match a regular expression, which can't use look-around.
pub fn search(regex: []const u8, glob: ?[]const u8) Error!Hits {
    return abi.call(Hits, c.remit_role_read_search, .{ regex, glob });
}

/// Like `search`, with up to `lines` lines on each side of a hit.
pub fn searchWithContext(regex: []const u8, glob: ?[]const u8, lines: u32) Error!Passages {
    return abi.call(Passages, c.remit_role_read_search_with_context, .{ regex, glob, lines });
}

/// Opens a piece of evidence, such as one that another agent cited.
pub fn open(uri: []const u8, lines: ?Span) Error!Excerpt {
    return abi.call(Excerpt, c.remit_role_read_open, .{ uri, lines });
}

/// Reads the text of a PDF, DOCX, HTML or text file.
pub fn readDocument(path: []const u8, lines: ?Span) Error!Document {
    return abi.call(Document, c.remit_role_read_read_document, .{ path, lines });
}

/// Like `searchWithContext`, in the text that `readDocument` gives.
pub fn searchDocuments(regex: []const u8, glob: ?[]const u8, lines: u32) Error!Passages {
    return abi.call(Passages, c.remit_role_read_search_documents, .{ regex, glob, lines });
}

/// Of the passages about `name`, gives up to `limit` that share the most words with `question`.
pub fn findQuotes(name: []const u8, question: []const u8, limit: u32) Error!Quotes {
    return abi.call(Quotes, c.remit_role_read_find_quotes, .{ name, question, limit });
}

/// Lists the files that can't be read whole as documents.
pub fn unreadSources() Error!UnreadList {
    return abi.call(UnreadList, c.remit_role_read_unread_sources, .{});
}

/// Describes the files that match a glob, for a model.
pub fn overview(glob: []const u8) Error![]const u8 {
    return abi.call([]const u8, c.remit_role_read_overview, .{glob});
}

/// The text of the repository's `AGENTS.md` files, for a model.
pub fn guidance() []const u8 {
    return abi.get([]const u8, c.remit_role_read_guidance, .{});
}

/// What else this role's grant lets it read.
pub fn grantedExtras() Extras {
    return abi.get(Extras, c.remit_role_read_granted_extras, .{});
}

/// Lists the commits that led to the run's base, newest first. If the list is truncated, pass its last id as `after`.
pub fn log(path: ?[]const u8, after: ?[]const u8) Error!Commits {
    return abi.call(Commits, c.remit_role_read_log, .{ path, after });
}

/// Reads a commit as its message and its diff. With `path`, reads that file as it was in the commit.
pub fn show(commit: []const u8, path: ?[]const u8, lines: ?Span) Error!Excerpt {
    return abi.call(Excerpt, c.remit_role_read_show, .{ commit, path, lines });
}
