package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// A translator turns one entry into mcpgate's terms. The clients' spellings do
// not collide, so it knows them all at once.
type translator struct {
	client    Client
	file      userfile.File
	folder    string // the configuration's
	workspace string // "" if the file belongs to none

	node  *yaml.Node
	read  []string // the keys that were looked at
	notes []string
	errs  []string
}

var illegalInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func (t translator) translate(name string, node *yaml.Node) Server {
	s := Server{Name: name}
	t.node = config.NormalizeClientEntry(node)
	if node.Kind != yaml.MappingNode || name == "" {
		s.Err = t.file.Errorf(node.Line, "a server needs a name, and keys such as command or url")
		return s
	}
	e := &s.Entry
	e.Disabled = t.flag("disabled", false) || !t.flag("enabled", true)
	if illegalInName.MatchString(name) {
		e.Prefix = new(illegalInName.ReplaceAllString(name, "_") + "__")
	}
	t.readCommand(e)
	t.readRemote(e)
	t.readOAuth(e)
	t.readLimits(e)

	switch {
	case len(t.errs) > 0:
	case e.Command == "" && e.URL == "" && t.client.Name == "zed":
		s.Skip = "it belongs to an extension, and has no command to start"
	case e.Command == "" && e.URL == "":
		t.errorf("it has neither a command nor a url")
	case e.Command != "" && e.URL != "":
		t.errorf("it has both a command and a url")
	case strings.HasPrefix(path.Base(strings.ReplaceAll(e.Command, `\`, "/")), "mcpgate") && slices.Contains(e.Args, "serve"):
		s.Skip = "it is mcpgate itself"
	case e.URL != "" && !strings.Contains(e.URL, "${") && config.CheckURL(e.URL) != nil:
		t.errorf("%v", config.CheckURL(e.URL))
	case e.URL != "":
		e.Args, e.Env, e.Cwd = nil, nil, "" // Clients ignore these beside a url.
	default:
		e.Headers, e.Transport = nil, ""
	}
	if len(t.errs) > 0 {
		s.Err = t.file.Errorf(node.Line, "%s", strings.Join(t.errs, "; "))
	} else if s.Skip == "" {
		t.noteLeftOut()
		s.Notes = t.notes
	}
	return s
}

// readCommand reads how a stdio server is started.
func (t *translator) readCommand(e *config.Entry) {
	e.Env = t.pairs(t.get("env", "environment"), "env", t.expand)
	e.Args = t.list(t.get("args"), "args", t.expand)
	switch command := t.get("command"); {
	case command == nil:
	case command.Kind == yaml.SequenceNode:
		if words := t.list(command, "command", t.expand); len(words) > 0 {
			e.Command, e.Args = words[0], append(words[1:], e.Args...)
		}
	case command.Kind == yaml.MappingNode: // as Zed once had it
		e.Command, e.Args = t.expand(t.text(lookup(command, "path"), "command.path")), t.list(lookup(command, "args"), "command.args", t.expand)
		maps.Copy(e.Env, t.pairs(lookup(command, "env"), "command.env", t.expand))
	default:
		if e.Command = strings.TrimSpace(t.expand(t.text(command, "command"))); len(e.Args) == 0 {
			t.splitLine(e)
		}
	}
	e.Command = strings.TrimSpace(e.Command)
	if forwarded := t.get("env_vars"); forwarded != nil {
		for _, name := range t.list(forwarded, "env_vars", verbatim) {
			e.Env[name] = cmp.Or(e.Env[name], "${"+name+"}")
		}
	}

	e.EnvFile = t.rebase(t.expand(t.text(t.get("envFile"), "envFile")), t.workspace)
	e.Cwd = t.rebase(t.expand(t.text(t.get("cwd"), "cwd")), t.workspace)
	if e.Cwd == "" && t.workspace != t.folder {
		e.Cwd = config.Literal(t.workspace)
	}
	if strings.Contains(e.Command, "/") {
		e.Command = t.rebase(e.Command, cmp.Or(e.Cwd, t.workspace))
	}
}

var (
	commandWord = regexp.MustCompile(`(?:\$\{[^}]*\}|[^\s"']|"[^"]*"|'[^']*')+`)
	quotedPart  = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	windowsPath = regexp.MustCompile(`^(?:[A-Za-z]:[\\/]|\\\\)`)
)

// splitLine takes apart a whole command line, which some clients allow. A path
// with spaces in it looks much the same, and must be left alone.
func (t *translator) splitLine(e *config.Entry) {
	words := commandWord.FindAllString(e.Command, -1)
	if len(words) < 2 || isFile(e.Command) {
		return
	}
	quoted := strings.ContainsAny(words[0], `"'`)
	hasFlag := slices.ContainsFunc(words, func(word string) bool { return len(word) > 1 && word[0] == '-' })
	if strings.ContainsAny(words[0], `/\`) && !quoted && !isFile(words[0]) {
		if hasFlag {
			t.note("its command is kept as one path; if it is a whole command line, move all but the program to args")
		}
		return
	}
	if bare := quotedPart.ReplaceAllString(e.Command, ""); strings.ContainsAny(bare, `|;<>"'`) || strings.Contains(bare, "&&") || strings.Contains(words[0], "=") {
		t.errorf("its command is a line for a shell; give the program as command, and the rest as args and env")
		return
	}
	for i, word := range words {
		words[i] = quotedPart.ReplaceAllString(word, "$1$2")
	}
	e.Command, e.Args = words[0], words[1:]
	t.note("its command was a whole command line, and is split into command and args")
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// rebase makes a path that started from base mean the same in the configuration.
func (t *translator) rebase(path, base string) string {
	if path == "" || base == "" || base == t.folder || filepath.IsAbs(path) || windowsPath.MatchString(path) || path[0] == '~' || path[0] == '$' {
		return path
	}
	if joined := filepath.Join(base, path); filepath.IsAbs(joined) || joined[0] == '~' || joined[0] == '$' {
		return joined
	}
	return "./" + filepath.ToSlash(filepath.Join(base, path))
}

// readRemote reads how an HTTP server is reached.
func (t *translator) readRemote(e *config.Entry) {
	streamable := t.text(t.get("httpUrl"), "httpUrl")
	e.URL = t.expand(cmp.Or(streamable, t.text(t.get("serverUrl", "url"), "url")))
	e.Headers = t.pairs(t.get("headers", "http_headers"), "headers", t.expand)
	maps.Copy(e.Headers, t.pairs(t.get("env_http_headers"), "env_http_headers", func(name string) string { return "${" + name + "}" }))
	if name := t.text(t.get("bearer_token_env_var"), "bearer_token_env_var"); name != "" {
		e.Headers["Authorization"] = "Bearer ${" + name + "}"
	}

	address, _, _ := strings.Cut(e.URL, "?")
	address = strings.TrimSuffix(address, "/")
	switch kind := t.text(t.get("type", "transport", "transportType"), "type"); suggest.Fold(kind) {
	case "sse":
		e.Transport = "sse"
	case "", "remote":
		// Clients try both transports on any other, and so does mcpgate.
		if streamable == "" && strings.HasSuffix(address, "/sse") {
			e.Transport = "sse"
		}
	case "stdio", "local", "http", "streamablehttp":
	default:
		t.errorf("mcpgate has no transport %q; it speaks stdio, http and sse", kind)
	}
}

// readLimits reads the tool filters and the timeout.
func (t *translator) readLimits(e *config.Entry) {
	if include := t.get("includeTools", "enabled_tools"); include != nil {
		e.Include = new(t.list(include, "the list of included tools", verbatim))
	}
	for _, key := range []string{"excludeTools", "disabledTools", "disabled_tools"} {
		e.Exclude = append(e.Exclude, t.list(t.get(key), key, verbatim)...)
	}
	if text := t.text(t.get("tool_timeout_sec", "timeout"), "timeout"); text != "" {
		number, err := strconv.ParseFloat(text, 64)
		if span := number * float64(t.client.timeoutUnit); err != nil || !(span >= 0 && span < 1<<62) {
			t.errorf("its timeout is not a length of time")
		} else if span > 0 {
			e.Timeout = time.Duration(span).String()
		}
	}
}

func (t *translator) noteLeftOut() {
	var keys []string
	for key, value := range members(t.node) {
		isEmpty := userfile.IsNull(value) || value.Value == "false" || value.Kind != yaml.ScalarNode && len(value.Content) == 0
		if !isEmpty && !slices.Contains(t.read, key) && key != "source" {
			keys = append(keys, key)
		}
	}
	if len(keys) > 0 {
		t.note("not carried over: %s", strings.Join(keys, ", "))
	}
}

func (t *translator) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

// errorf must not be given a value, which may be a secret.
func (t *translator) errorf(format string, args ...any) {
	t.errs = append(t.errs, fmt.Sprintf(format, args...))
}

// get returns the first of a setting's spellings that the entry has.
func (t *translator) get(keys ...string) *yaml.Node {
	for _, key := range keys {
		if node := lookup(t.node, key); node != nil {
			t.read = append(t.read, key)
			return node
		}
	}
	return nil
}

func verbatim(text string) string { return text }

func (t *translator) text(node *yaml.Node, what string) string {
	if node == nil {
		return ""
	}
	if node.Kind != yaml.ScalarNode {
		t.errorf("%s must be text", what)
	}
	return node.Value
}

func (t *translator) flag(key string, absent bool) bool {
	text := t.text(t.get(key), key)
	value, err := strconv.ParseBool(cmp.Or(text, strconv.FormatBool(absent)))
	if errors.Is(err, strconv.ErrSyntax) {
		t.errorf("%s must be true or false", key)
	}
	return value
}

func (t *translator) list(node *yaml.Node, what string, convert func(string) string) []string {
	texts := []string{}
	if node != nil && node.Kind != yaml.SequenceNode {
		t.errorf("%s must be a list", what)
	} else if node != nil {
		for _, item := range node.Content {
			texts = append(texts, convert(t.text(item, "each item of "+what)))
		}
	}
	return texts
}

func (t *translator) pairs(node *yaml.Node, what string, convert func(string) string) map[string]string {
	if node != nil && node.Kind != yaml.MappingNode {
		t.errorf("%s must be names and values", what)
	}
	texts := map[string]string{}
	for name, value := range members(node) {
		if !userfile.IsNull(value) {
			texts[name] = convert(t.text(value, what+"."+name))
		}
	}
	return texts
}
