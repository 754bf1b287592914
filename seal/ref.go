package seal

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// documentURL is the base of a schema that names none. Nothing is ever loaded from it.
const documentURL = "mcpgate:///schema.json"

// identify records the URIs under which e can be referred to.
func (e *entry) identify() {
	for _, name := range []string{"$id", "id"} {
		id := e.raw.Member(name)
		if id.Kind != jsontree.String || name == "id" && !e.doc.old {
			continue
		}
		uri, err := e.base.Parse(id.Text)
		if err != nil {
			continue
		}
		if !strings.HasPrefix(id.Text, "#") {
			e.base = withFragment(uri, "")
			e.claim("")
		}
		if uri.Fragment != "" {
			e.claim(uri.Fragment)
		}
	}
	for _, name := range []string{"$anchor", "$dynamicAnchor"} {
		if anchor := e.raw.Member(name); anchor.Kind == jsontree.String && anchor.Text != "" {
			e.claim(anchor.Text)
			if name == "$dynamicAnchor" {
				e.doc.dynamic[anchor.Text]++
			}
		}
	}
	if e.raw.Member("$recursiveAnchor").IsTrue() {
		e.doc.dynamic[""]++
	}
}

func (e *entry) claim(fragment string) {
	uri := withFragment(e.base, fragment).String()
	if _, taken := e.doc.targets[uri]; !taken {
		e.doc.targets[uri] = e.at
	}
}

func withFragment(uri *url.URL, fragment string) *url.URL {
	clone := *uri
	clone.Fragment, clone.RawFragment = fragment, ""
	return &clone
}

// resolve points e at the target of one of its references.
func (e *entry) resolve(link fact) {
	address, fragment, _ := strings.Cut(link.value.Text, "#")
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	if link.name != "$ref" && e.doc.dynamic[fragment] > 1 {
		// With one anchor a dynamic reference is a plain one. With more, no one shape describes it.
		e.fail(link.at, "has several possible targets; use $ref")
		return
	}
	target := e.find(address, fragment)
	if target == nil && address == "" {
		// Generators that embed one schema in another forget to move its definitions.
		if namesakes := e.doc.definitions[lastStep(fragment)]; len(namesakes) == 1 {
			target = namesakes[0]
			e.report(misplacedRef, link.at, "Nothing stands at %s; it is read as the one definition of that name, #%s.", link.value, target.at)
		}
	}
	if target == nil {
		e.report(danglingRef, link.at, "%s is not in this schema, and is never fetched, so any value passes here.", link.value)
		e.opaque = true
		return
	}
	target.name = cmp.Or(lastStep(target.at), "arguments")
	if e.doc.old && (e.constrains() || e.combines()) {
		e.report(refSiblings, e.at, "This dialect ignores the keywords beside $ref. They were evidently meant, so they are enforced.")
	}
	if e.ref == nil {
		e.ref = target.source
	} else {
		e.allOf = append(e.allOf, target.source)
	}
}

func (e *entry) find(address, fragment string) *entry {
	resource := e.base
	if address != "" {
		var err error
		if resource, err = e.base.Parse(address); err != nil {
			return nil
		}
	}
	if !strings.HasPrefix(fragment, "/") {
		if at, ok := e.doc.targets[withFragment(resource, fragment).String()]; ok {
			return e.doc.entries[at]
		}
		return nil
	}
	at, ok := e.doc.targets[resource.String()]
	if !ok {
		return nil
	}
	// A pointer may lead where no keyword does, such as into "components".
	raw, ok := e.doc.root.At(jsontree.Split(at + fragment)...)
	if !ok {
		return nil
	}
	return e.doc.read(raw, at+fragment, resource)
}

// lastStep returns the last step of a pointer that is a name, not an index or a keyword.
func lastStep(pointer string) string {
	steps := jsontree.Split(pointer)
	for i := len(steps) - 1; i > 0; i-- {
		switch steps[i-1] {
		case "properties", "$defs", "definitions", "schemas":
			return steps[i]
		}
	}
	return ""
}
