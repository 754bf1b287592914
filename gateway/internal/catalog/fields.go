package catalog

import (
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// ListableFields leaves out the fields of a prompt or a resource for which clients
// would refuse a whole list.
func ListableFields(definition json.RawMessage) wire.Object {
	fields, _ := wire.ParseObject(validUnicode(definition))
	return slices.DeleteFunc(fields, func(field wire.Member) bool {
		return wire.Absent(field.Value) || !fitsClients(field) || field.Key == "arguments" && field.Value[0] != '['
	})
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
	valid, err := jsontext.AppendFormat(nil, value, duplicates, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil
	}
	return valid
}
