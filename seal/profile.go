package seal

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"
)

// A Profile names a consumer of contracts, and so the schemas that it accepts.
type Profile string

// The profiles.
const (
	// Strict is for an unknown caller: the subset that OpenAI and Anthropic both take.
	Strict Profile = "strict"
	// OpenAI is for OpenAI's strict mode.
	OpenAI Profile = "openai"
	// Anthropic is for Anthropic's strict mode.
	Anthropic Profile = "anthropic"
	// Gemini is for the "parameters" field of a Gemini function.
	Gemini Profile = "gemini"
	// Exact is for clients that do not set strict: closed, but otherwise native.
	Exact Profile = "exact"
	// Local is Exact, less what llama.cpp, xgrammar or llguidance cannot compile.
	Local Profile = "local"
)

// Profiles returns every profile, the default first.
func Profiles() []Profile { return []Profile{Strict, OpenAI, Anthropic, Gemini, Exact, Local} }

// ParseProfile returns the profile of that name. The empty name is Strict.
func ParseProfile(name string) (Profile, error) {
	profile := cmp.Or(Profile(name), Strict)
	if _, ok := profiles[profile]; !ok {
		return "", fmt.Errorf("unknown profile %q: use strict, openai, anthropic, gemini, exact or local", name)
	}
	return profile, nil
}

// profile returns the row of the options' profile, adjusted to their client.
func (o Options) profile() (*profile, error) {
	name, err := ParseProfile(string(o.Profile))
	if err != nil {
		return nil, err
	}
	p := *profiles[name]
	p.keywords, p.restates = maps.Clone(p.keywords), o.RestateBounds
	if o.HideClosedness {
		delete(p.keywords, "additionalProperties")
	}
	if o.HideFormats {
		delete(p.keywords, "format")
	}
	return &p, nil
}

// A profile is what one consumer takes. The vendors' profiles follow OpenAI's and
// Anthropic's guides to structured outputs, and the three vendors' SDKs, as of
// December 2026. Gemini has no additionalProperties, so its contracts are closed
// without saying so.
type profile struct {
	keywords set // of those in keyword.go, plus const, $ref and additionalProperties
	formats  set // nil takes any
	// names matches a legal property name, at the root alone if rootNamesOnly.
	names         *regexp.Regexp
	rootNamesOnly bool

	allRequired    bool // no field may be optional
	native         bool // maps, tuples and untyped values need no encoding
	recursion      bool
	bareRefs       bool // nothing may stand beside $ref
	nullableFlag   bool // "or null" is nullable: true, and type is never a list
	stringEnums    bool // an enum holds only strings, none empty
	oneLineEnums   bool
	simplePatterns bool
	grammar        bool // the rules of grammar.go hold
	restates       bool // what is a keyword is said in words too
	smallMinItems  bool // minItems is 0 or 1

	// Limits on one schema. Zero is none.
	maxDepth      int // objects inside each other
	maxProperties int
	maxEnumValues int
	maxCharacters int // over names and literals
}

const (
	strictKeywords = "title description const $ref additionalProperties pattern format minItems "
	boundKeywords  = "minimum maximum minLength maxLength minItems maxItems "
	numberKeywords = "exclusiveMinimum exclusiveMaximum multipleOf "
	noteKeywords   = "default examples deprecated readOnly writeOnly $comment contentEncoding contentMediaType "
	strictFormats  = "date-time time date duration email hostname ipv4 ipv6 uuid "
)

var commonName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

var profiles = map[Profile]*profile{
	Strict: {
		keywords: setOf(strictKeywords), formats: setOf(strictFormats), names: commonName,
		allRequired: true, bareRefs: true, oneLineEnums: true, simplePatterns: true, smallMinItems: true,
		maxDepth: 10, maxProperties: 5000, maxEnumValues: 1000, maxCharacters: 120_000,
	},
	OpenAI: {
		keywords: setOf(strictKeywords + boundKeywords + numberKeywords), formats: setOf(strictFormats), names: commonName,
		allRequired: true, recursion: true, bareRefs: true, oneLineEnums: true, simplePatterns: true,
		maxDepth: 10, maxProperties: 5000, maxEnumValues: 1000, maxCharacters: 120_000,
	},
	Anthropic: {
		keywords: setOf(strictKeywords + "default"), formats: setOf(strictFormats + "uri"), names: commonName,
		simplePatterns: true, smallMinItems: true,
	},
	Gemini: {
		keywords: setOf(boundKeywords + "title description default pattern format"),
		formats:  setOf("date-time int32 int64 float double"), names: regexp.MustCompile(`^[a-zA-Z_]\w{0,63}$`),
		nullableFlag: true, stringEnums: true, simplePatterns: true,
	},
	Exact: {
		keywords: setOf(strictKeywords + boundKeywords + numberKeywords + noteKeywords +
			"uniqueItems minProperties maxProperties " + extension),
		names: commonName, rootNamesOnly: true, native: true, recursion: true,
	},
	Local: {
		keywords: setOf(strictKeywords + boundKeywords + numberKeywords + noteKeywords), formats: setOf(strictFormats + "uri"),
		names: commonName, rootNamesOnly: true, native: true, recursion: true, grammar: true,
	},
}

// plain is the source's own shape, closed. It is how values are written inside
// JSON text, where no provider looks, and is never advertised.
var plain = &profile{keywords: setOf("$ref"), native: true, recursion: true}

type set map[string]bool

func setOf(words string) set {
	s := set{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}
