package userfile

import (
	"errors"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A node's tag and anchor are its properties. YAML takes them off the front of a
// value, so an unquoted `! cond` or `&abc123` would quietly lose its start.

var (
	// lineBreak matches what the parser counts as one.
	lineBreak = regexp.MustCompile(`[\n\x{85}\x{2028}\x{2029}]`)
	// The parser keeps no trace of a bare "!", and ends an anchor at ":" or "?".
	leadingTag  = regexp.MustCompile(`^(?:&[\w-]+\s+)?!`)
	gluedAnchor = regexp.MustCompile(`^&[\w-]+[:?]`)
)

func isKnownTag(tag string) bool {
	return slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!map", "!!seq", "!!merge"}, tag)
}

// checkProperties reports the tags and anchors that were likely meant as text. It
// does not quote them, since they may be passwords.
func (f File) checkProperties(tree *yaml.Node) error {
	nodes, aliased := []*yaml.Node{tree}, map[*yaml.Node]bool{}
	for i := 0; i < len(nodes); i++ {
		nodes, aliased[nodes[i].Alias] = append(nodes, nodes[i].Content...), true
	}
	slices.SortStableFunc(nodes, func(a, b *yaml.Node) int { return a.Line - b.Line })

	var errs []error
	lines := lineBreak.Split(string(f.Text), -1)
	var line []rune
	loaded, reported := 0, 0
	for _, node := range nodes {
		if node.Line > len(lines) || node.Line == reported {
			continue
		}
		if node.Line != loaded {
			line, loaded = []rune(lines[node.Line-1]), node.Line
		}
		const enough = 256 // for an anchor's name
		from := min(max(node.Column-1, 0), len(line))
		start := string(line[from:min(from+enough, len(line))])
		tagged := node.Style&yaml.TaggedStyle != 0
		blockMapping := node.Kind == yaml.MappingNode && node.Style == 0 // It starts where its first key does.
		empty := node.Kind == yaml.ScalarNode && node.Style == 0 && node.Value == ""
		switch {
		case tagged && !isKnownTag(node.Tag), !tagged && !blockMapping && leadingTag.MatchString(start):
			errs, reported = append(errs, f.Errorf(node.Line, "YAML takes a leading ! for a tag, and drops it from the value; put it in quotes")), node.Line
		case node.Anchor != "" && !aliased[node] && (empty || gluedAnchor.MatchString(start)):
			errs, reported = append(errs, f.Errorf(node.Line, "YAML takes a leading & for an anchor, and drops it from the value; put it in quotes")), node.Line
		}
	}
	return errors.Join(errs...)
}
