package policy

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/mcpgate/mcpgate/internal/glob"
)

var (
	escaped  = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	variable = regexp.MustCompile(`\{[^{}]*\}`)
	// The authority ends where URL parsers end it, also at a backslash.
	uriParts = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*:)?(//[^/\\?#]*)?([^?#]*)`)
	// Servers disagree on whether each of these is one separator, two, or part of a name.
	ambiguousSlash = regexp.MustCompile(`(?i)\\|%2f|%5c|//`)
	parentSegment  = regexp.MustCompile(`(^|[/\\])\.\.($|[/\\])`)
)

// ambiguous reports a URI whose ".." leads to a different place at each server.
// In /a%2Fb/../c, a URL parser climbs out of "a%2Fb", and a file system out of "b".
func (t Target) ambiguous() bool {
	if t.Kind != Resource {
		return false
	}
	name := uriParts.FindStringSubmatch(stripSpace(t.Name))[3]
	return ambiguousSlash.MatchString(name) && parentSegment.MatchString(unescape(name))
}

// variants returns the target, and for a resource also the normalized form of
// its URI. One upstream takes a URI as an opaque name and the next resolves it,
// so file:///public/../secret must pass as both.
func (t Target) variants() []Target {
	if t.Kind == Resource {
		if plain := normalizeURI(t.Name); plain != t.Name {
			resolved := t
			resolved.Name = plain
			return []Target{t, resolved}
		}
	}
	return []Target{t}
}

// normalizeURI undoes what URL parsers and file systems ignore: outer spaces, tabs
// and line breaks, the case of the scheme and host, escapes, backslashes, dot
// segments, doubled slashes, the fragment, and a file's host and query.
func normalizeURI(uri string) string {
	uri = stripSpace(uri)
	parts := uriParts.FindStringSubmatch(uri)
	scheme, host := strings.ToLower(parts[1]), strings.ToLower(unescape(parts[2]))
	name := strings.ReplaceAll(unescape(parts[3]), `\`, "/")
	query, _, _ := strings.Cut(uri[len(parts[0]):], "#")
	if scheme == "file:" {
		query = ""
		if host == "" || host == "//localhost" {
			host, name = "//", "/"+name
		}
	}
	if name != "" {
		clean := path.Clean(name)
		if strings.HasSuffix(name, "/") && clean != "/" {
			clean += "/"
		}
		name = clean
	}
	return scheme + host + name + unescape(query)
}

func stripSpace(uri string) string {
	uri = strings.TrimFunc(uri, func(r rune) bool { return r <= ' ' })
	return strings.NewReplacer("\t", "", "\n", "", "\r", "").Replace(uri)
}

// unescape leaves a stray percent sign as it is, as lenient decoders do.
func unescape(text string) string {
	return escaped.ReplaceAllStringFunc(text, func(escape string) string {
		plain, _ := url.PathUnescape(escape) // The pattern admits only valid ones.
		return plain
	})
}

// coverTemplate says whether globs match all, some or none of the URIs that a
// template can name. It errs towards some: each read is checked by its own URI.
func coverTemplate(globs []string, template string) coverage {
	best := coversNone
	names := variable.ReplaceAllString(template, "*")
	for _, pattern := range globs {
		// As text, a variable's star is matched only by a star, or wrongly by a ?.
		if glob.Match(pattern, names) && (names == template || !strings.Contains(pattern, "?")) {
			return coversAll
		}
		if names != template && overlap(pattern, names) {
			best = coversSome
		}
	}
	return best
}

// overlap reports whether some text could match both pattern and names, which
// has a star. Between two stars anything fits, so only the ends can differ.
func overlap(pattern, names string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return glob.Match(names, pattern)
	}
	head := func(s string) string { return s[:strings.IndexAny(s, "*?")] }
	tail := func(s string) string { return s[strings.LastIndexAny(s, "*?")+1:] }
	return (strings.HasPrefix(head(pattern), head(names)) || strings.HasPrefix(head(names), head(pattern))) &&
		(strings.HasSuffix(tail(pattern), tail(names)) || strings.HasSuffix(tail(names), tail(pattern)))
}
