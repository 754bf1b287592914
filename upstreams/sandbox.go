package upstreams

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// A Sandbox confines a command and all that it starts. Beyond what is named here, the
// command gets the system's programs and libraries, its own program, and a private home
// and temporary folder. It needs Linux 6.2 or later with Landlock; elsewhere the server
// does not start. The calling program is not confined, and needs no change to its main.
type Sandbox struct {
	// Read and Write are files and folders that exist. What may be written may be
	// read. A relative path starts from this program's working folder.
	Read, Write []string
	// NoNetwork denies every socket but Unix sockets, so loopback too.
	NoNetwork bool
	// Home is the server's home folder, and is made if it is missing. If it is
	// empty, each start gets a new one, which is removed afterwards.
	Home string
	// Protected are files that Write must not cover, such as the configuration, and
	// Hidden are folders that neither list may cover. The server does not start if
	// one does. A gateway adds its lock file and its state folder, and keeps Home in that.
	Protected, Hidden []string
}

// maxExplained is the size of the largest result that is searched for a denial.
const maxExplained = 64 << 10

var (
	deniedText  = regexp.MustCompile(`(?i)(EACCES\b|\bEPERM\b|permission denied|operation not permitted|PermissionError)`)
	offlineText = regexp.MustCompile(`(?i)\b(EAI_AGAIN|ENOTCACHED|fetch failed|failure in name resolution|network was disabled)\b`)
)

// hint returns advice if a server's error reads as if the sandbox caused it, or "".
func (s *Sandbox) hint(text string) string {
	switch {
	case s == nil:
		return ""
	case s.NoNetwork && offlineText.MatchString(text):
		return "This server runs in mcpgate's sandbox with `network: false`. If it must download itself, the user can start it once with the network."
	case !deniedText.MatchString(text):
		return ""
	case s.NoNetwork:
		return "This server runs in mcpgate's sandbox, which may have denied that. The user can allow more with `read`, `write` or `network` under its `sandbox`."
	}
	return "This server runs in mcpgate's sandbox, which may have denied that. The user can allow a path with `read` or `write` under its `sandbox`."
}

// explainExit adds the hint to the reason for which a server did not start, or ended.
func (s *Sandbox) explainExit(err error) error {
	if hint := s.hint(err.Error()); hint != "" {
		return fmt.Errorf("%w\n%s", err, hint)
	}
	return err
}

// explainAnswer adds the hint to a server's error, or to a tool's result that is one.
func (s *Sandbox) explainAnswer(result json.RawMessage, err error) (json.RawMessage, error) {
	if s == nil || len(result) > maxExplained {
		return result, err
	}
	if answer, ok := errors.AsType[*RPCError](err); ok {
		if hint := s.hint(answer.Message); hint != "" {
			fields, _ := wire.ParseObject(answer.Raw)
			message := answer.Message + "\n" + hint
			err = &RPCError{Code: answer.Code, Message: message, Raw: fields.With("message", wire.String(message)).JSON()}
		}
		return result, err
	}
	if !wire.IsToolError(result) {
		return result, err
	}
	fields, _ := wire.ParseObject(result)
	var content []json.RawMessage
	if json.Unmarshal(fields.Get("content"), &content) != nil {
		return result, err
	}
	if hint := s.hint(string(fields.Get("content"))); hint != "" {
		block := wire.Object{{Key: "type", Value: wire.String("text")}, {Key: "text", Value: wire.String(hint)}}
		result = fields.With("content", wire.Array(append(content, block.JSON())...)).JSON()
	}
	return result, err
}
