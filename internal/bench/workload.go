package main

import (
	"fmt"
	"strings"
)

// A workload is one kind of call. Each call has its own n, which the upstream says back.
type workload struct {
	tool      string
	arguments string // the members that follow n
	text      string // what follows "got n." in the result, as JSON has it
}

const echoArguments = `"path":"notes/today.md","mode":"read","tags":["a","b"],"dryRun":true`

var (
	smallCall   = workload{"echo", echoArguments + `,"large":false`, ""}
	largeResult = workload{"echo", echoArguments + `,"large":true`, largeText}
	typicalCall = workload{"create_issue", issue, ""}
)

// echoFormat is an ordinary loose tool: open, with optional fields, bounds and a list.
const echoFormat = `{"name":"echo%s","description":"Says n back.","inputSchema":{"type":"object","required":["n","path"],"properties":{` +
	`"n":{"type":"integer","minimum":0},"path":{"type":"string","minLength":1},"mode":{"type":"string","enum":["read","write"]},` +
	`"tags":{"type":"array","items":{"type":"string"}},"dryRun":{"type":"boolean"},"large":{"type":"boolean"}}}}`

// largeText is 1 MiB of lines.
var largeText = strings.Repeat(`A line of a file, with \"quotes\" in it and a break at its end.\n`, 1<<20/62)

// issueSchema has what generated schemas have: nested objects, patterns, enums and a nullable field.
const issueSchema = `{"type":"object","required":["n","repository","title","due"],"properties":{"n":{"type":"integer","minimum":0},` +
	`"repository":{"type":"string","pattern":"^[\\w.-]+/[\\w.-]+$"},"title":{"type":"string","minLength":1,"maxLength":256},` +
	`"body":{"type":"string"},"priority":{"type":"string","enum":["low","normal","high"]},` +
	`"due":{"anyOf":[{"type":"string","format":"date"},{"type":"null"}]},"labels":{"type":"array","items":{"type":"string"},"maxItems":20},` +
	`"comments":{"type":"array","items":{"type":"object","required":["path","line","text"],"properties":{` +
	`"path":{"type":"string"},"line":{"type":"integer","minimum":1},"text":{"type":"string"},"resolved":{"type":"boolean"}}}}}}`

// issueTool answers with the issue that it was given, as structured content.
const issueTool = `{"name":"create_issue","description":"Files an issue.","inputSchema":` + issueSchema + `,"outputSchema":` + issueSchema + `}`

// issue is 2 KB, in 42 values.
var issue = fmt.Sprintf(`"repository":"example/notes","title":"Saving drops the last line of a file","body":"%s","priority":"high",`+
	`"due":"2027-01-15","labels":["bug","editor","data-loss"],"comments":[%s]`,
	strings.Repeat(`Open a file with no final newline, type \"x\" and save it.\n`, 18),
	joined(6, `{"path":"editor/save.go","line":1%d,"text":"This loop stops one line early when the file has no final newline.","resolved":false}`))
