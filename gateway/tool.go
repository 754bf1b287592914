package gateway

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A tool is one definition from an upstream. It passes from catalog to catalog,
// with its contracts, for as long as the upstream leaves it unchanged.
type tool struct {
	name   string
	source json.RawMessage
	fields wire.Object
	log    *slog.Logger

	output   output
	readOnly bool // by its own annotation
	override Override
	withheld bool                            // it differs from its pin, which source then is, and has no contract
	vetted   atomic.Pointer[json.RawMessage] // the last live definition that was found to match the pin

	digests sync.Map // of its contracts, for the record

	mu        sync.Mutex
	contracts map[seal.Options]*seal.Contract // nil for options that it is set aside under
}

func newTool(listed upstreams.Tool, override Override, log *slog.Logger) *tool {
	// The copy lets go of the page that the definition came in.
	t := &tool{name: listed.Name, source: bytes.Clone(listed.Definition), log: log, override: override, contracts: map[seal.Options]*seal.Contract{}}
	fields, _ := wire.ParseObject(t.source) // It was parsed before, to find its name.
	if override.Describe != nil {
		fields = fields.With("description", wire.String(*override.Describe))
	}
	for _, field := range fields {
		if field.Key != "inputSchema" {
			field.Value = validUnicode(field.Value)
		}
		if fitsClients(field) && (field.Key != "outputSchema" || t.readOutput(field.Value)) {
			t.fields = append(t.fields, field)
		} else if !wire.Absent(field.Value) {
			log.Warn("left out a field of a tool, since clients would refuse the whole list for it", "tool", t.name, "field", field.Key)
		}
	}
	t.readOnly = string(t.fields.Object("annotations").Get("readOnlyHint")) == "true"
	return t
}

// fitsClients reports whether a field has the type that MCP gives it.
func fitsClients(field wire.Member) bool {
	kind := jsontext.Value(field.Value).Kind()
	switch field.Key {
	case "title", "description":
		return kind == '"'
	case "icons":
		return kind == '['
	case "_meta", "execution":
		return kind == '{'
	case "annotations":
		annotations, err := wire.ParseObject(field.Value)
		return err == nil && !slices.ContainsFunc(annotations, isBadHint)
	}
	return true
}

func isBadHint(m wire.Member) bool {
	switch m.Key {
	case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint":
		return string(m.Value) != "true" && string(m.Value) != "false"
	}
	return false
}

// validUnicode replaces bad UTF-8 and lone surrogates, which a description cut
// in the middle of a character has, and for which a strict parser refuses all.
func validUnicode(value json.RawMessage) json.RawMessage {
	duplicates := jsontext.AllowDuplicateNames(true)
	if jsontext.Value(value).IsValid(duplicates) {
		return value
	}
	mended, err := jsontext.AppendFormat(nil, value, duplicates, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil
	}
	return mended
}

// contract seals the tool when first asked, and returns nil if it is set aside
// or withheld.
func (t *tool) contract(opts seal.Options) *seal.Contract {
	if t.withheld {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	contract, sealed := t.contracts[opts]
	if !sealed {
		var err error
		if contract, err = t.seal(opts); err != nil {
			t.log.Warn("tool set aside", "tool", t.name, "profile", opts.Profile, "reason", err)
			contract = nil
		} else if t.override.Schema != nil {
			for _, text := range unmatchedIn(contract) {
				t.log.Warn("an override matches nothing", "tool", t.name, "detail", text)
			}
		}
		t.contracts[opts] = contract
	}
	return contract
}

func (t *tool) seal(opts seal.Options) (*seal.Contract, error) {
	opts.Overrides = t.override.Schema
	return seal.Seal(t.fields.Get("inputSchema"), opts)
}

// definition is the upstream's own, but for the name, the schema and the origin.
func (e *entry) definition(contract *seal.Contract) json.RawMessage {
	origin := wire.Object{
		{Key: "upstream", Value: wire.String(e.upstream.name)},
		{Key: "tool", Value: wire.String(e.tool.name)},
	}
	meta := e.tool.fields.Object("_meta").With("mcpgate/origin", origin.JSON())
	return e.tool.fields.
		With("name", wire.String(e.name)).
		With("inputSchema", contract.Schema()).
		With("_meta", meta.JSON()).
		JSON()
}
