package catalog

import (
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/outputschema"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A Tool is one definition from an upstream. It passes from catalog to catalog,
// with its contracts, for as long as the upstream leaves it unchanged.
type Tool struct {
	// Name is the upstream's own.
	Name string
	// Fields are those of the definition that clients can list.
	Fields   wire.Object
	Override Override
	// Withheld says that the tool differs from its pin. Its definition is then
	// the pinned one, and it has no contract.
	Withheld bool

	source     json.RawMessage
	log        *slog.Logger
	readOnly   bool // by its own annotation
	ui         toolUI
	output     *outputschema.Schema           // nil unless it has one that compiles
	outputText json.RawMessage                // nil unless it is safe to list
	live       atomic.Pointer[liveDefinition] // the last one that the pin let a call through to
	digests    sync.Map                       // of its contracts

	mu        sync.Mutex
	contracts []sealing // usually one, for which a map would be several times the size
}

// A sealing is what one set of options made of a tool.
type sealing struct {
	opts     seal.Options
	contract *seal.Contract // nil if the tool is set aside
}

// NewTool reads a definition. It is sealed later, when a caller first needs that.
func NewTool(listed upstreams.Tool, override Override, log *slog.Logger) *Tool {
	t := &Tool{Name: listed.Name, source: listed.Definition, log: log, Override: override}
	fields, _ := wire.ParseObject(t.source) // It was parsed before, to find its name.
	if override.Describe != nil {
		fields = fields.With("description", wire.String(*override.Describe))
	}
	t.Fields = make(wire.Object, 0, len(fields))
	for _, field := range fields {
		if field.Key != "inputSchema" {
			field.Value = validUnicode(field.Value)
		}
		listable := field
		if field.Key == "outputSchema" {
			listable.Value = t.readOutputSchema(field.Value)
		}
		if listable.Value != nil && fitsClients(listable) {
			t.Fields = append(t.Fields, listable)
		} else if !wire.Absent(field.Value) {
			log.Warn("left out a field of a tool, since clients would refuse the whole list for it", "tool", t.Name, "field", field.Key)
		}
	}
	t.ui = readToolUI(t.Fields.Object("_meta"))
	t.readOnly = string(t.Fields.Object("annotations").Get("readOnlyHint")) == "true"
	return t
}

// Contract seals the tool when first asked, and returns nil if it is set aside or withheld.
func (t *Tool) Contract(opts seal.Options) *seal.Contract {
	if t.Withheld {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.contracts, func(s sealing) bool { return s.opts == opts }); i >= 0 {
		return t.contracts[i].contract
	}
	contract, err := t.Seal(opts)
	if err != nil {
		t.logBug(err)
		t.log.Warn("tool set aside", "tool", t.Name, "profile", opts.Profile, "reason", err)
	} else if t.Override.Schema != nil {
		for _, text := range UnmatchedOverrides(contract) {
			t.log.Warn("an override matches nothing", "tool", t.Name, "detail", text)
		}
	}
	t.contracts = append(t.contracts, sealing{opts, contract})
	return contract
}

// logBug reports whether err is a panic that was caught, and logs its stack if so.
func (t *Tool) logBug(err error) bool {
	bug, ok := errors.AsType[*budget.InternalError](err)
	if ok {
		t.log.Error("panic while working on a schema", "tool", t.Name, "panic", bug.Value, "stack", string(bug.Stack))
	}
	return ok
}

// Seal seals the tool afresh, with its overrides.
func (t *Tool) Seal(opts seal.Options) (*seal.Contract, error) {
	opts.Overrides = t.Override.Schema
	return seal.Seal(t.Fields.Get("inputSchema"), opts)
}

// Digest identifies one of the tool's contracts in a record.
func (t *Tool) Digest(contract *seal.Contract) string {
	digest, ok := t.digests.Load(contract)
	if !ok {
		digest, _ = t.digests.LoadOrStore(contract, ledger.Digest(contract.Schema()))
	}
	return digest.(string)
}

// UnmatchedOverrides describes the overrides of a schema that found nothing to change.
func UnmatchedOverrides(contract *seal.Contract) []string {
	var texts []string
	for _, change := range contract.Changes() {
		if change.Rule == "override-unmatched" {
			texts = append(texts, strings.TrimPrefix(change.Path+": "+change.Message, ": "))
		}
	}
	return texts
}

// Tokens estimates what the tool costs in each request to a model, at four bytes a token.
func (e *Entry) Tokens(contract *seal.Contract) int {
	return (len(e.Name) + len(e.Tool.Fields.Text("description")) + len(contract.Schema()) + 3) / 4
}
