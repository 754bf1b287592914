package config

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "rewrite docs/reference/settings.md")

const manual = "../../../../docs/reference/"

// topics gives the keys that each page of the manual says more about.
var topics = map[string][]string{
	"../guides/teams.md":              {"ledger"},
	"authentication.md":               {"listen", "public_url", "tls_cert", "tls_key", "oidc"},
	"callers.md":                      {"login_key", "upstreams.NAME.headers", "upstreams.NAME.list_headers"},
	"configuration.md#a-clients-file": {"mcpServers"},
	"configuration.md#settings":       {"state_dir"},
	"configuration.md#upstreams":      {"upstreams"},
	"configuration.md#variables":      {"upstreams.NAME.env_file"},
	"editing.md":                      {"shape", "upstreams.NAME.editor"},
	"faults.md":                       {"drain_timeout", "upstreams.NAME.timeout"},
	"idempotency.md":                  {"key_lifetime", "call_id_keys"},
	"ledger.md":                       {"record_arguments"},
	"lock.md":                         {"require_lock", "upstreams.NAME.on_drift"},
	"login.md":                        {"upstreams.NAME.oauth"},
	"models.md":                       {"models", "ignore_fields"},
	"overrides.md":                    {"upstreams.NAME.include", "upstreams.NAME.overrides"},
	"policy.md":                       {"policy"},
	"protocol.md":                     {"upstreams.NAME.on_bad_output", "upstreams.NAME.roots", "upstreams.NAME.isolation"},
	"repair.md":                       {"on_mismatch"},
	"sandbox.md":                      {"upstreams.NAME.sandbox", "upstreams.NAME.cwd"},
	"sealing.md":                      {"profile"},
	"search.md":                       {"tool_search", "toolsets"},
}

func TestReferenceOfSettingsIsCurrent(t *testing.T) {
	t.Setenv("HOME", t.TempDir()) // It differs in each run, so a page that shows it is never current.
	page := settingsPage(t)
	if *update {
		if err := os.WriteFile(manual+"settings.md", []byte(page), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if readReference(t, "settings.md") != page {
		t.Error("docs/reference/settings.md is stale; run go test ./cmd/mcpgate/internal/config -run Reference -update")
	}
}

// A client's own keys have no help, and are not in settings.md.
func TestReferenceHasTheKeysOfClients(t *testing.T) {
	page := readReference(t, "configuration.md")
	for _, f := range fieldsOf(&clientEntry{}) {
		if f.help == "" && !strings.Contains(page, "`"+f.key+"`") {
			t.Errorf("docs/reference/configuration.md does not mention `%s`", f.key)
		}
	}
}

func readReference(t *testing.T, name string) string {
	text, err := os.ReadFile(manual + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func settingsPage(t *testing.T) string {
	return "<!-- Generated from the tagged fields by: go test ./cmd/mcpgate/internal/config -run Reference -update -->\n\n" +
		"# Settings\n\nLook up any key of `mcpgate.yaml` here. [Configuration](configuration.md) shows a whole file, and how flags and variables override it. " +
		"A key links to the page that says more about it. In a heading, `NAME` is a name of your choice and `[]` is an item of a list.\n" +
		keySections(t, "", fieldsOf(&document{Settings: defaults()}), nil)
}

// keySections returns the table of the fields at a path, then those of the keys nested in them.
// A field that is in listed was in a sibling's table, and is only named.
func keySections(t *testing.T, at string, fields, listed []field) string {
	var rows, nested string
	var repeated []string
	var siblings []field
	for _, f := range fields {
		if slices.ContainsFunc(listed, func(l field) bool { return l.key == f.key && l.help == f.help }) {
			repeated = append(repeated, "`"+f.key+"`")
			continue
		}
		key := strings.TrimPrefix(at+"."+f.key, ".")
		if f.help == "" {
			t.Errorf("%s needs a help tag", key)
			continue
		}
		rows += keyRow(key, f)
		if suffix, inner := nestedFields(f.value.Type()); inner != nil && key != "mcpServers" {
			nested += keySections(t, key+suffix, inner, siblings)
			siblings = append(siblings, inner...)
		}
	}
	section := "\n## Top level\n"
	if at != "" {
		section = "\n## `" + at + "`\n"
	}
	if repeated != nil {
		section += "\nIt takes " + strings.Join(repeated, ", ") + " as above.\n"
	}
	if rows != "" {
		section += "\n| Key | Default | Meaning |\n|---|---|---|\n" + rows
	}
	return section + nested
}

// nestedFields returns the keys in a value of this type, and what leads to them in a path.
func nestedFields(t reflect.Type) (string, []field) {
	switch {
	case isNamed(t):
		value, _ := t.Elem().FieldByName("value")
		_, fields := nestedFields(value.Type)
		return ".NAME", fields
	case t.Kind() == reflect.Slice:
		_, fields := nestedFields(t.Elem())
		return "[]", fields
	case t.Kind() == reflect.Pointer:
		return nestedFields(t.Elem())
	case t.Kind() == reflect.Struct:
		return "", fieldsOf(reflect.New(t).Interface())
	}
	return "", nil
}

func isNamed(t reflect.Type) bool { return strings.HasPrefix(t.Name(), "named[") }

func keyRow(key string, f field) string {
	name := "`" + f.key + "`"
	for page, keys := range topics {
		if slices.Contains(keys, key) {
			name = "[" + name + "](" + page + ")"
		}
	}
	t := f.value.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case isNamed(t):
		name += " (map)"
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		name += " (list)"
	case f.value.Kind() == reflect.Pointer && t.Kind() == reflect.Bool:
		name += " (boolean)"
	}

	help, stated, _ := strings.Cut(f.help, "; the default is ")
	help = strings.TrimSuffix(help, ", separated by commas") // That is so only in a flag.
	if f.choices != nil {
		help = strings.TrimSuffix(help, ": "+alternatives(f.choices, "")) + ": " + alternatives(f.choices, "`")
	}
	return fmt.Sprintf("| %s | %s | %s |\n", name, defaultOf(key, f, stated), help)
}

// alternatives returns "a, b or c", with each word between quotes.
func alternatives(words []string, quote string) string {
	list := quote + strings.Join(words, quote+", "+quote) + quote
	if last := strings.LastIndex(list, ", "); last >= 0 {
		return list[:last] + " or " + list[last+2:]
	}
	return list
}

// defaultOf shows the default that a field's help states, or else the value that the field has.
func defaultOf(key string, f field, stated string) string {
	switch {
	case key == "state_dir":
		return "in your home folder"
	case key == "profile":
		return fmt.Sprintf("by model, else %s", f.value)
	case strings.Contains(stated, " "):
		return stated
	case stated != "":
		return "`" + stated + "`"
	}
	var text string
	switch value := f.value.Interface().(type) {
	case time.Duration:
		text = shortDuration(value)
	case Period:
		text = shortDuration(time.Duration(value))
	case Size:
		text = fmt.Sprintf("%gMiB", float64(value)/(1<<20))
	default:
		text = fmt.Sprint(value)
	}
	switch {
	case f.choices != nil && text != "":
		return "`" + strings.ToLower(text) + "`"
	case f.value.IsZero() && f.value.Kind() != reflect.Bool:
		return ""
	}
	return "`" + text + "`"
}

func shortDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d > day && d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return d.String()
}
