package credential

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/redact"
)

// maxValueBytes is past what servers take in one header.
const maxValueBytes = 16 << 10

var (
	placeholder = regexp.MustCompile(`\$\$|\$\{[^}]*\}?`)
	headerName  = regexp.MustCompile(`^[\w.-]+$`)
)

// A headerTemplate is a header whose value depends on the caller.
type headerTemplate struct {
	name, value string
	inbound     []string // the caller's headers that it names
}

// CheckHeaders returns the first mistake in the templates of headers.
func CheckHeaders(templates map[string]string) error {
	_, err := parseHeaders(templates)
	return err
}

func parseHeaders(templates map[string]string) ([]headerTemplate, error) {
	var all []headerTemplate
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		t := headerTemplate{name: name, value: templates[name]}
		for _, match := range placeholder.FindAllString(t.value, -1) {
			inbound, ok := inboundHeader(match)
			switch {
			case match == "$$" || match == "${caller:name}":
			case !ok:
				return nil, fmt.Errorf("the header %s has %.80s; write ${header:NAME} or ${caller:name}, with no default", name, match)
			case slices.Contains([]string{"Authorization", "Proxy-Authorization", "Cookie", "Mcp-Session-Id"}, inbound):
				return nil, fmt.Errorf("the header %s would pass on the caller's %s, which is for mcpgate alone; "+
					"have callers send the upstream's credential in a header of its own, as in ${header:X-Tickets-Token}", name, inbound)
			default:
				t.inbound = append(t.inbound, inbound)
			}
		}
		all = append(all, t)
	}
	return all, nil
}

func inboundHeader(placeholder string) (string, bool) {
	name, opened := strings.CutPrefix(placeholder, "${header:")
	name, closed := strings.CutSuffix(name, "}")
	return http.CanonicalHeaderKey(name), opened && closed && headerName.MatchString(name)
}

// fillHeaders also returns the secrets that went into the headers.
func (s *Source) fillHeaders(p *peer.Peer) (_ http.Header, secrets []string, failure error) {
	header := make(http.Header, len(s.headers))
	for _, t := range s.headers {
		header.Set(t.name, placeholder.ReplaceAllStringFunc(t.value, func(match string) string {
			value, err := s.valueOf(p, match)
			if err != nil && failure == nil {
				failure = err
			}
			return value
		}))
	}
	return header, s.Secrets(p), failure
}

func (s *Source) valueOf(p *peer.Peer, placeholder string) (string, error) {
	name, isHeader := inboundHeader(placeholder)
	switch {
	case placeholder == "$$":
		return "$", nil
	case isHeader:
		return s.headerValue(headerOf(p), name)
	case p.Name == "":
		return "", refuse(ruleMissing, "The upstream %q is told who is calling, and this caller has not proved a name. The client must connect over HTTP, with a token.", s.upstream)
	case p.Name != strings.TrimSpace(p.Name) || strings.ContainsFunc(p.Name, unicode.IsControl): // On the way, it could turn into another's.
		return "", refuse(ruleMissing, "The caller's name cannot be written in a header, as it has a control character or a space at one end.")
	}
	return p.Name, nil
}

func (s *Source) headerValue(header http.Header, name string) (string, error) {
	value := header.Get(name)
	switch own := auth.Bearer(header); {
	case value == "":
		return "", refuse(ruleMissing, "The request has no %s header. The client must be set to send the user's own value for %q in it.", name, s.upstream)
	case len(header[name]) > 1 || len(value) > maxValueBytes:
		return "", refuse(ruleMissing, "The header %s must be sent once, with at most %d KiB.", name, maxValueBytes>>10)
	case own != "" && strings.Contains(value, own):
		return "", refuse(ruleMissing, "The header %s holds the caller's credential for mcpgate, which is never passed on. It must hold one for %q.", name, s.upstream)
	}
	return value, nil
}

// Secrets returns what a request carries for the upstream, with and without a scheme such as "Bearer".
func (s *Source) Secrets(p *peer.Peer) []string {
	if s == nil {
		return nil
	}
	return s.inboundValues(p, func(_, _ string) bool { return true })
}

// tokens returns the secrets that may be credentials. That leaves out the likes of a
// tenant's name, which a result must keep. A UUID is taken for a tenant's too, unless
// the upstream has nothing else that could be its credential.
func (s *Source) tokens(p *peer.Peer) []string {
	return s.inboundValues(p, func(header, value string) bool {
		return redact.IsSecretHeader(header) || redact.LooksLikeCredential(value) || !s.namesCredential && len(value) >= redact.MinKeyBytes
	})
}

func (s *Source) inboundValues(p *peer.Peer, wanted func(header, value string) bool) (secrets []string) {
	for _, t := range s.headers {
		for _, name := range t.inbound {
			for _, value := range headerOf(p)[name] {
				if _, token, _ := strings.Cut(value, " "); wanted(name, value) || wanted(t.name, value) {
					secrets = append(secrets, value, token)
				}
			}
		}
	}
	return secrets
}
