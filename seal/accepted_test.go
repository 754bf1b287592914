package seal_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/seal"
)

// These are the providers' rules, written apart from the profiles that are meant to meet them.

var refusedKeywords = map[seal.Profile]string{
	seal.OpenAI:    "default",
	seal.Anthropic: "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems",
	seal.Gemini:    "$ref $defs const additionalProperties exclusiveMinimum exclusiveMaximum multipleOf",
}

const refusedByAll = "$schema $id allOf oneOf not if then else prefixItems contains uniqueItems " +
	"patternProperties propertyNames minProperties maxProperties unevaluatedProperties dependentRequired examples"

var (
	anchored       = regexp.MustCompile(`^\^.*\$$`)
	beyondGrammars = regexp.MustCompile(`\\[\w/-]|\(\?[^:]|\[\^`)
)

func isNative(profile seal.Profile) bool { return profile == seal.Exact || profile == seal.Local }

// refusals returns why the consumers of a profile would refuse a schema.
func refusals(root object, profile seal.Profile) []string {
	if profile == seal.Strict {
		return append(refusals(root, seal.OpenAI), refusals(root, seal.Anthropic)...)
	}
	var all []string
	if root["type"] != "object" || root["properties"] == nil || root["anyOf"] != nil {
		all = append(all, "the root is not a plain object")
	}
	legalName := regexp.MustCompile(`^[\w.-]{1,64}$`)
	if profile == seal.Gemini {
		legalName = regexp.MustCompile(`^[a-zA-Z_]\w{0,63}$`)
	}
	var visit func(schema object, at string, depth int, refs []string)
	visit = func(schema object, at string, depth int, refs []string) {
		refuse := func(when bool, why string) {
			if when {
				all = append(all, at+": "+why)
			}
		}
		properties, hasProperties := schema["properties"].(object)
		types := fmt.Sprint(schema["type"])
		refuse(hasProperties && profile != seal.Gemini && schema["additionalProperties"] != false, "open object")
		refuse(strings.Contains(types, "array") && schema["items"] == nil && schema["prefixItems"] == nil, "array without items")
		if profile == seal.Local {
			pattern, _ := schema["pattern"].(string)
			refuse(pattern != "" && (!anchored.MatchString(pattern) || beyondGrammars.MatchString(pattern)), "pattern "+pattern)
			refuse(schema["uniqueItems"] != nil || schema["minProperties"] != nil || schema["maxProperties"] != nil, "keyword that a decoder lacks")
			refuse(len(schema) == 0, "empty schema")
		}
		if !isNative(profile) {
			for keyword := range strings.FieldsSeq(refusedByAll + " " + refusedKeywords[profile]) {
				refuse(schema[keyword] != nil, keyword)
			}
			refuse(schema["type"] == nil && schema["anyOf"] == nil && schema["$ref"] == nil, "no type")
			refuse(schema["type"] != nil && schema["anyOf"] != nil, "type beside anyOf")
			refuse(strings.Contains(types, "object") && !hasProperties, "object without properties")
			refuse(strings.Contains(fmt.Sprint(schema["pattern"]), "(?!"), "lookahead")
			refuse(strings.HasPrefix(types, "[") && (profile == seal.Gemini || schema["enum"] != nil), "list of types")
		}
		if profile == seal.OpenAI {
			required, _ := schema["required"].([]any)
			refuse(len(required) != len(properties), "optional field")
			refuse(schema["$ref"] != nil && len(schema) > 1, "keyword beside $ref")
			refuse(hasProperties && depth == 10, "nested too deep")
		}
		enum, _ := schema["enum"].([]any)
		for _, member := range enum {
			text, _ := member.(string)
			refuse(profile == seal.Gemini && text == "", "enum member that is no text")
		}

		for _, name := range slices.Sorted(maps.Keys(properties)) {
			refuse((depth == 0 || !isNative(profile)) && !legalName.MatchString(name), "name "+name)
			visit(properties[name].(object), at+"/"+name, depth+1, refs)
		}
		branches, _ := schema["anyOf"].([]any)
		for _, child := range append(branches, schema["items"], schema["additionalProperties"]) {
			if child, ok := child.(object); ok {
				visit(child, at, depth, refs)
			}
		}
		if ref, ok := schema["$ref"].(string); ok {
			refuse(profile == seal.Anthropic && slices.Contains(refs, ref), "recursion")
			if !slices.Contains(refs, ref) {
				visit(root["$defs"].(object)[strings.TrimPrefix(ref, "#/$defs/")].(object), at, depth, append(refs, ref))
			}
		}
	}
	visit(root, "", 0, nil)
	return all
}
