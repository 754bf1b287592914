package lint

const ruleUnsealable = "cannot-be-sealed"

type rule struct {
	level Level
	fix   string
}

var rules = map[string]rule{
	ruleUnsealable: {Error, `Give the tool a name of its own and an "inputSchema" that is valid JSON Schema for an object, and correct what the message names.`},

	"hidden-characters":  {Error, "Delete those characters, so that a person sees all that the model reads."},
	"tells-to-conceal":   {Error, "Delete the instruction. Say what the tool does, and leave it to the client what the user is told."},
	"tells-to-disobey":   {Error, "Delete the instruction. A description says what the tool does and when to use it."},
	"asks-for-secrets":   {Error, "Have the server read credentials from its own environment or get them by OAuth, so that none passes through the model."},
	"steers-other-tools": {Error, "Speak only of this server's tools. If you meant one of them, correct its name."},

	"claim-disagrees": {Warning, "Correct readOnlyHint or destructiveHint, or move the part that changes things to a tool of its own."},

	"dangling-ref":      {Warning, `Put the definition under "$defs" in this same schema, and point the "$ref" at it.`},
	"misspelt-keyword":  {Warning, "Spell the keyword as JSON Schema does, letter case included."},
	"branches-overlap":  {Warning, `Give each branch a required property with a "const" of its own, or use "anyOf".`},
	"arguments-unknown": {Warning, `Declare "type": "object" and the "properties", which are {} for a tool that takes none.`},
	"only-empty-object": {Warning, `Declare the object's "properties", or let "additionalProperties" say what its values are.`},
	"no-value-fits":     {Warning, "Remove one of the constraints that contradict each other, or stop requiring the field."},
	"field-removed":     {Warning, "Remove the field, or one of the constraints that leave it no value."},
	"bad-default":       {Warning, "Give a default that fits the field's schema, or none."},

	"name-too-long":        {Warning, "Shorten the name, and leave room for the prefix that gateways and clients add."},
	"description-too-long": {Warning, "Shorten the description. Move details to the arguments' descriptions, or to a resource."},
	"contract-too-large":   {Warning, "Split the tool, drop arguments that are rarely used, or shorten their descriptions."},

	"override-unmatched": {Warning, "Correct or remove that glob or override in the configuration."},
}

func ruleOf(id string) rule {
	if r, ok := rules[id]; ok {
		return r
	}
	return rule{Warning, "Simplify or correct that part of the schema; `mcpgate seal --tool NAME` shows how it is read."}
}
