package process

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// plainArgument means nothing to cmd.exe, and is left bare for batch files that compare %1.
	plainArgument = regexp.MustCompile(`^[\w#$*+\-./:?@\\]+$`)
	// A program reads backslashes as escapes only before a quote.
	backslashesBeforeQuote = regexp.MustCompile(`(\\+)("|$)`)
)

// batchCommandLine returns the line on which cmd.exe runs a batch file with those arguments.
// It has been tried only in Wine's cmd.exe. There spaces, quotes and &|<>^() reached the
// batch file whole, but text between two percent signs did not.
func batchCommandLine(path string, args []string) (string, error) {
	words := []string{batchQuote(path)}
	for i, arg := range args {
		if strings.ContainsAny(arg, "\r\n") {
			return "", fmt.Errorf("argument %d has a line break, which a batch file cannot be given; pass it in env", i+1)
		}
		if !plainArgument.MatchString(arg) {
			arg = batchQuote(arg)
		}
		words = append(words, arg)
	}
	return `cmd.exe /e:on /v:off /d /s /c "` + strings.Join(words, " ") + `"`, nil
}

// batchQuote doubles quotes, which both cmd.exe and programs accept. Nothing escapes
// a percent sign, so an expansion of nothing follows it, and it starts no variable's name.
func batchQuote(arg string) string {
	arg = backslashesBeforeQuote.ReplaceAllString(arg, "$1$1$2")
	return `"` + strings.NewReplacer(`"`, `""`, `%`, `%%cd:~,%`).Replace(arg) + `"`
}
