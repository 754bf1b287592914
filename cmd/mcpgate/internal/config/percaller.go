package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/upstreams"
)

// isCallerReference reports whether a reference is filled in for each request, and not from a variable.
func isCallerReference(match string) bool {
	return strings.HasPrefix(match, "${header:") || strings.HasPrefix(match, "${caller:")
}

func (t template) namesCaller() bool {
	return slices.ContainsFunc(reference.FindAllString(string(t), -1), isCallerReference)
}

// callerTemplate turns a header into one of [gateway.PerCaller]. The text between
// its references to the caller goes through expand, and is then escaped.
func (t template) callerTemplate(expand func(template) string) string {
	var text strings.Builder
	literal := func(part template) { text.WriteString(strings.ReplaceAll(expand(part), "$", "$$")) }
	from := 0
	for _, at := range reference.FindAllStringIndex(string(t), -1) {
		if match := string(t[at[0]:at[1]]); isCallerReference(match) {
			literal(t[from:at[0]])
			text.WriteString(match)
			from = at[1]
		}
	}
	literal(t[from:])
	return text.String()
}

// perCaller returns the upstream's headers that name the caller, and its grant,
// or nil if its callers share one credential.
func (u upstream) perCaller(expand func(template) string) *gateway.PerCaller {
	p := &gateway.PerCaller{Headers: map[string]string{}, MaxSessions: u.MaxSessions.orZero(), IdleTimeout: time.Duration(u.IdleTimeout)}
	for _, h := range u.Headers {
		if h.value.namesCaller() {
			p.Headers[h.name] = h.value.callerTemplate(expand)
		}
	}
	switch o := u.OAuth; {
	case o != nil && (o.PerCaller || o.Grant == "token_exchange"):
		p.Grant, p.ClientID, p.ClientSecret = cmp.Or(o.Grant, "authorization_code"), expand(o.ClientID), expand(o.ClientSecret)
		p.Scopes, p.Issuer, p.MetadataURL, p.Audience = o.Scopes, o.Issuer, o.MetadataURL, o.Audience
		p.NoOfflineAccess = o.OfflineAccess != nil && !*o.OfflineAccess
	case len(p.Headers) == 0:
		return nil
	}
	return p
}

// checkPerCaller reports whether the upstream's callers have credentials of their own.
func (u upstream) checkPerCaller() (bool, error) {
	p := u.perCaller(func(t template) string { return string(t) })
	if p == nil && len(u.ListHeaders) > 0 {
		return false, errors.New("list_headers go with credentials for each caller; any other upstream is listed with its headers")
	}
	return p != nil, p.Validate()
}

// sharedHeaders returns those that are the same for every caller.
func (u upstream) sharedHeaders() named[template] {
	return slices.DeleteFunc(slices.Clone(u.Headers), func(h entry[template]) bool { return h.value.namesCaller() })
}

// resolvePerCaller gives cfg the user's own credentials, with which commands such
// as approve list an upstream. [Config.served] takes them out again.
func (d *decoder) resolvePerCaller(e entry[upstream], r *resolver, cfg *upstreams.Config) *gateway.PerCaller {
	u := e.value
	p := u.perCaller(func(t template) string { return r.text(e.at, t) })
	if p == nil {
		return nil
	}
	d.shared[e.name] = sharedCredentials{headers: maps.Clone(cfg.Headers), login: u.OAuth != nil && p.Grant == ""}
	for _, h := range u.ListHeaders {
		// Where the gateway runs, their variables are not set.
		if value, err := h.value.expand(r.lookup); err == nil {
			maps.DeleteFunc(cfg.Headers, func(name, _ string) bool { return strings.EqualFold(name, h.name) })
			cfg.Headers[h.name] = value
		}
	}
	return p
}

// sharedCredentials are what the file gives to all callers of an upstream, beside their own.
type sharedCredentials struct {
	headers map[string]string
	login   bool
}

// served returns the upstreams for a gateway, which must never use the credentials
// of whoever runs it in place of a caller's.
func (c *Config) served() []gateway.Upstream {
	all := slices.Clone(c.Upstreams)
	for i, u := range all {
		if u.PerCaller == nil {
			continue
		}
		shared := c.shared[u.Name]
		all[i].Headers, all[i].RoundTripper = shared.headers, nil
		if account, ok := c.Account(all[i].Config); ok && shared.login {
			all[i].RoundTripper = account.Transport()
		}
	}
	return all
}
