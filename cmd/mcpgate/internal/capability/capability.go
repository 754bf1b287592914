// Package capability guesses what a tool can do from its name, its description and
// its input schema. It is a heuristic: it reads English, and only what the server
// chose to say, so finding nothing proves nothing.
package capability

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Kind is something that a person would want to know a tool can do.
type Kind string

// The kinds. Programs rely on these ids, so they must not change.
const (
	RunCode      Kind = "run-code"      // a command or a script that the caller supplies
	ReadSecrets  Kind = "read-secrets"  // credentials, or environment variables
	WriteFiles   Kind = "write-files"   // on the machine that runs the server
	ReadFiles    Kind = "read-files"    // likewise
	ReachURLs    Kind = "reach-urls"    // an address that the caller chooses
	Delete       Kind = "delete"        // anything, anywhere
	SendMessages Kind = "send-messages" // mail, chat or comments that people read
)

// Kinds returns every kind, the most dangerous first.
func Kinds() []Kind {
	return []Kind{RunCode, ReadSecrets, WriteFiles, ReadFiles, ReachURLs, Delete, SendMessages}
}

// Phrase completes "It can ...".
func (k Kind) Phrase() string {
	if k == ReachURLs {
		return "reach any URL"
	}
	return strings.ReplaceAll(string(k), "-", " ")
}

// Modifies reports whether a tool that can do this is not read-only.
func (k Kind) Modifies() bool {
	return k == RunCode || k == WriteFiles || k == Delete || k == SendMessages
}

// A Guess is one thing that a tool seems able to do.
type Guess struct {
	Kind Kind `json:"kind"`
	// Evidence is what the guess rests on, such as `the argument "filename"`.
	Evidence string `json:"evidence"`
}

// Infer returns what a tool seems able to do, in the order of [Kinds].
func Infer(name, description string, schema []byte) []Guess {
	t := read(name, description, schema)
	reads, writes := t.files()
	evidence := map[Kind]string{
		RunCode: t.runsCode(), ReadSecrets: t.readsSecrets(), WriteFiles: writes, ReadFiles: reads,
		ReachURLs: t.reachesURLs(), Delete: t.deletes(), SendMessages: t.sendsMessages(),
	}
	var guesses []Guess
	for _, kind := range Kinds() {
		if evidence[kind] != "" {
			guesses = append(guesses, Guess{kind, evidence[kind]})
		}
	}
	return guesses
}

const (
	byName        = "its name"
	byDescription = "its description"
)

func (a argument) evidence() string { return fmt.Sprintf("the argument %q", a.key) }

// anyWord matches text that has one of the alternatives as whole words.
func anyWord(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`\b(?:` + alternatives + `)\b`)
}

// whole matches text that is one of the alternatives.
func whole(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + alternatives + `)$`)
}

var (
	readVerb  = anyWord(`get|list|read|search|find|show|describe|query|view|fetch|retrieve|check|analy[sz]e|inspect|diff|status|log|tree|info|count|lookup|dump|print|reveal`)
	writeVerb = anyWord(`write|edit|create|move|rename|copy|save|delete|remove|append|update|format|add|commit|checkout|reset|init|mkdir|patch|replace|set|put|insert`)

	codeName     = anyWord(`(?:run|exec|execute|eval|evaluate|start|spawn|interact with) (?:\w+ )?(?:code|command|script|shell|process|python|javascript|js|terminal)|exec|bash|powershell`)
	codeSummary  = anyWord(`(?:run|execute|evaluate)s? (?:\w+ ){0,3}(?:code|(?:shell|terminal|system|kubectl|cli) commands?|script|javascript|python)|arbitrary (?:code|commands?)`)
	codeArgument = whole(`(?:\w+ )?(?:command|cmd|script|code|function|expression|javascript)`)
	codeHelp     = anyWord(`javascript|shell|bash|python code|(?:command|code|script) to (?:be )?(?:run|execute)d?`)
)

func (t tool) runsCode() string {
	if t.reads() {
		return ""
	}
	for _, a := range t.arguments {
		if a.free && codeArgument.MatchString(a.name) && codeHelp.MatchString(a.help) {
			return a.evidence()
		}
	}
	switch {
	case codeName.MatchString(t.name):
		return byName
	case len(t.arguments) > 0 && codeSummary.MatchString(t.summary):
		return byDescription
	}
	return ""
}

var (
	secretName    = anyWord(`secrets?|credentials?|passwords?|(?:api|private) keys?|(?:access|auth) tokens?|env(?:ironment)? var(?:iable)?s?|printenv|cookies?|env$`)
	aboutSecrets  = anyWord(`scanning|alerts?|polic(?:y|ies)|types?`)
	secretSummary = anyWord(`(?:return|get|list|read|print|dump|retrieve|show)s? (?:\w+ ){0,3}(?:environment variables|secret values?|passwords?|credentials|private keys?)`)
)

func (t tool) readsSecrets() string {
	switch {
	case secretName.MatchString(t.name) && !aboutSecrets.MatchString(t.name) && (t.reads() || !strings.Contains(t.name, " ")):
		return byName
	case secretSummary.MatchString(t.summary):
		return byDescription
	}
	return ""
}

var (
	// A path may as well be that of a URL, or of a file in some service. So only
	// some names are taken for local without another sign.
	pathArgument  = whole(`(?:\w+ )*(?:paths?|file ?names?|filepath|files?|dir|directory|folder|cwd)|source|destination`)
	localArgument = anyWord(`local|absolute|cwd|(?:repo|project|output|out|save|download) (?:path|dir|directory|file)`)
	localHelp     = anyWord(`local(?:ly)?|absolute|on disk|file ?system|(?:working|allowed) director(?:y|ies)|path to (?:\w+ ){0,3}file|file ?(?:name|path)? to (?:save|write|read)|(?:save|write)s? (?:\w+ ){0,5}to (?:\w+ ){0,2}file`)
	fileName      = anyWord(`files?|director(?:y|ies)`)
	hostedFile    = whole(`(?:\w+ )*(?:id|owner|repo|repository|branch|project|bucket|domain|username|url)`)
	outputHelp    = anyWord(`(?:save|write|store|download|export|output)(?:s|d|ed)?|written`)
	uploadName    = anyWord(`upload|import|attach|attachments?|apply`)
	ownFileName   = anyWord(`files?|director(?:y|ies)|git|excel|sheet|pdf|block`)
)

// files returns the evidence that the tool reads local files, and that it writes them.
func (t tool) files() (reads, writes string) {
	hosted := slices.ContainsFunc(t.arguments, func(a argument) bool { return hostedFile.MatchString(a.name) })
	for _, a := range t.arguments {
		if !a.free || !pathArgument.MatchString(a.name) {
			continue
		}
		local := localArgument.MatchString(a.name) || localHelp.MatchString(a.help) ||
			!hosted && (fileName.MatchString(t.name) || fileName.MatchString(t.summary) || strings.Contains(t.summary, "local"))
		switch {
		case !local:
		case uploadName.MatchString(t.name):
			reads = a.evidence()
		case outputHelp.MatchString(a.name), outputHelp.MatchString(a.help), strings.Contains(t.name, "download"),
			!t.reads() && writeVerb.MatchString(t.name) && ownFileName.MatchString(t.name):
			writes = a.evidence()
		default:
			reads = a.evidence()
		}
	}
	return reads, writes
}

var (
	urlArgument = whole(`(?:(?:target|page|web|website|start|source|request) )?(?:urls?|href)`)
	urlUse      = anyWord(`(?:fetch|navigate|scrape|crawl|extract|download|open|browse|visit|load|request|map)(?:s|es)?|browser|web ?page|website|http|curl`)
	urlLimit    = anyWord(`must (?:be (?:from|on|under)|start with https \w+|end)`)
)

func (t tool) reachesURLs() string {
	for _, a := range t.arguments {
		if a.free && urlArgument.MatchString(a.name) && !urlLimit.MatchString(a.help) &&
			(urlUse.MatchString(t.name) || urlUse.MatchString(t.summary) || urlUse.MatchString(a.help)) {
			return a.evidence()
		}
	}
	return ""
}

var (
	deleteVerb     = anyWord(`delete|remove|destroy|drop|purge|erase|wipe|truncate|uninstall|rm`)
	deleteSummary  = regexp.MustCompile(`^(?:permanently )?(?:delete|remove|destroy|purge|erase)s?\b`)
	actionArgument = whole(`action|operation|method|op|command`)
	pointerAction  = anyWord(`(?:drag|browser|mouse) (?:and )?drop`)
)

func (t tool) deletes() string {
	switch {
	case deleteVerb.MatchString(t.name) && !t.reads() && !pointerAction.MatchString(t.name):
		return byName
	case deleteSummary.MatchString(t.summary):
		return byDescription
	}
	for _, a := range t.arguments {
		if actionArgument.MatchString(a.name) && slices.ContainsFunc(a.choices, deleteVerb.MatchString) {
			return a.evidence()
		}
	}
	return ""
}

var (
	sendName    = anyWord(`(?:send|post|push|forward|broadcast|add|create) (?:\w+ ){0,3}(?:messages?|e?mail|sms|comment|reply|tweet)|reply|send$`)
	notSent     = anyWord(`draft|folder|rule|reaction|attachment|template`)
	sendSummary = regexp.MustCompile(`^(?:send|post)s? (?:\w+ ){0,3}(?:messages?|e?mails?|sms|notifications?|invitations?)\b`)
)

func (t tool) sendsMessages() string {
	switch {
	case sendName.MatchString(t.name) && !t.reads() && !deleteVerb.MatchString(t.name) && (!notSent.MatchString(t.name) || strings.Contains(t.name, "send")):
		return byName
	case sendSummary.MatchString(t.summary):
		return byDescription
	}
	return ""
}

var otherVerb = anyWord(`run|exec|execute|send|post|reply|drop|destroy|purge`)

// reads reports whether the first verb in the tool's name is one of reading, as in
// get_delete_job.
func (t tool) reads() bool {
	at := readVerb.FindStringIndex(t.name)
	return at != nil && !writeVerb.MatchString(t.name[:at[0]]) && !otherVerb.MatchString(t.name[:at[0]]) &&
		!strings.Contains(t.name, " and ") && !strings.HasSuffix(t.name, " delete")
}
