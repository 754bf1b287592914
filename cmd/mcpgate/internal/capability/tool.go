package capability

import (
	"regexp"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// maxText is how much of a name or a description is read. Further on, a description
// tends to speak of other tools.
const maxText = 300

// A tool is a definition with every text reduced to lower-case words.
type tool struct {
	name      string
	summary   string // the first sentence of its description
	arguments []argument
}

// An argument is a property at any depth of the input schema.
type argument struct {
	key        string // as the server spells it
	name, help string
	choices    []string
	free       bool // it takes text of the caller's choosing
}

var (
	camelCase   = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	separators  = regexp.MustCompile(`[^a-z0-9]+`)
	sentenceEnd = regexp.MustCompile(`[.!?]\s|\n\s*\n`)
)

func prose(text string) string {
	return strings.TrimSpace(separators.ReplaceAllString(strings.ToLower(text[:min(len(text), maxText)]), " "))
}

func identifier(name string) string { return prose(camelCase.ReplaceAllString(name, "$1 $2")) }

func read(name, description string, schema []byte) tool {
	t := tool{name: identifier(name), summary: prose(sentenceEnd.Split(strings.TrimSpace(description), 2)[0])}
	if root, err := jsontree.Parse(schema); err == nil { // Otherwise the tool is set aside.
		t.collect(root)
	}
	return t
}

// collect finds the properties under a schema. Definitions are read where they
// stand, so no reference needs following.
func (t *tool) collect(schema jsontree.Value) {
	for _, item := range schema.Items {
		t.collect(item)
	}
	for _, keyword := range schema.Members {
		if keyword.Key != "properties" {
			t.collect(keyword.Value)
			continue
		}
		for _, property := range keyword.Value.Members {
			t.arguments = append(t.arguments, readArgument(property.Key, property.Value))
			t.collect(property.Value)
		}
	}
}

func readArgument(key string, schema jsontree.Value) argument {
	a := argument{key: key, name: identifier(key), free: true}
	for _, keyword := range schema.Members {
		switch value := keyword.Value; keyword.Key {
		case "description":
			a.help = prose(value.Text)
		case "type":
			a.free = a.free && value.Text != "boolean" && value.Text != "integer" && value.Text != "number"
		case "const":
			a.free, a.choices = false, []string{identifier(value.Text)}
		case "enum":
			for _, choice := range value.Items {
				a.free, a.choices = false, append(a.choices, identifier(choice.Text))
			}
		}
	}
	return a
}
