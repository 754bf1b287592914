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

func (s *Source) fillHeaders(p *peer.Peer) (_ http.Header, failure error) {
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
	return header, failure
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

// An inboundValue is what a caller sent in a header that goes into one of the upstream's.
type inboundValue struct {
	text  string
	named bool // either header is named like a credential
}

func (s *Source) inboundValues(p *peer.Peer) (values []inboundValue) {
	for _, t := range s.headers {
		for _, name := range t.inbound {
			for _, text := range headerOf(p)[name] {
				values = append(values, inboundValue{text, redact.IsSecretHeader(name) || redact.IsSecretHeader(t.name)})
			}
		}
	}
	return values
}

// secretsIn returns each value with and without a scheme such as "Bearer".
func secretsIn(values []inboundValue) (secrets []string) {
	for _, v := range values {
		_, token, _ := strings.Cut(v.text, " ")
		secrets = append(secrets, v.text, token)
	}
	return secrets
}

// Secrets returns what a request carries for the upstream.
func (s *Source) Secrets(p *peer.Peer) []string {
	if s == nil {
		return nil
	}
	return secretsIn(s.inboundValues(p))
}

// tokens returns the secrets that may be credentials. That leaves out the likes of a
// tenant's name, which a result must keep. A UUID is taken for a tenant's too, unless
// the upstream has nothing else that could be its credential.
func (c *Credential) tokens() []string {
	return secretsIn(slices.DeleteFunc(slices.Clone(c.inbound), func(v inboundValue) bool {
		onlyCandidate := !c.source.namesCredential && len(v.text) >= redact.MinKeyBytes
		return !v.named && !onlyCandidate && !redact.LooksLikeCredential(v.text)
	}))
}
