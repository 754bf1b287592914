package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/mcpgate/mcpgate/internal/ledger"
)

// clockSkew is how far the issuer's clock may run ahead of ours. Expiry gets
// no such grace, since a client can always fetch another token.
const clockSkew = time.Minute

// OIDC says whose JWTs are accepted. It mirrors gateway.OIDC, which documents it.
type OIDC struct {
	Issuer        string
	Audience      string
	Scopes        []string
	RequestScopes []string
	NameClaim     string
	GroupsClaim   string
	OperatorGroup string
	ClientID      string
	ClientSecret  string
}

// An issuer verifies JWTs. It fetches keys when they are first needed, so a
// gateway can start while the issuer is down.
type issuer struct {
	OIDC
	log    *slog.Logger
	client *http.Client
	keys   *cache[keySet]
}

func newIssuer(cfg OIDC, log *slog.Logger) (*issuer, error) {
	if err := CheckSecure(cfg.Issuer); err != nil {
		return nil, fmt.Errorf("the OIDC issuer %w", err)
	}
	if cfg.Audience == "" {
		return nil, errors.New("OIDC needs an audience or a public URL, or it would accept tokens meant for other services")
	}
	cfg.NameClaim, cfg.GroupsClaim = cmp.Or(cfg.NameClaim, "sub"), cmp.Or(cfg.GroupsClaim, "groups")
	if len(cfg.RequestScopes) == 0 {
		cfg.RequestScopes = cfg.Scopes
	}
	i := &issuer{OIDC: cfg, log: log, client: &http.Client{CheckRedirect: secureRedirect}}
	i.keys = newCache(i.loadKeys)
	return i, nil
}

// verify checks a JWT. Its audience may be the gateway, or only the endpoint at upstreamPath.
func (i *issuer) verify(ctx context.Context, token, upstreamPath string) (Identity, *refusal) {
	// Neither "none" nor HMAC, whose secret would be a public key.
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	})
	if err != nil {
		return Identity{}, invalid("the token is neither one of mcpgate's nor a JWT signed with a public-key algorithm")
	}
	payload, refused := i.signedPayload(ctx, signed)
	if refused != nil {
		return Identity{}, refused
	}
	// This decoder is case-sensitive and refuses duplicate names.
	var registered jwt.Claims
	var all claims
	if josejson.Unmarshal(payload, &registered) != nil || josejson.Unmarshal(payload, &all) != nil {
		return Identity{}, invalid("the token's claims are malformed")
	}

	var name string
	_ = json.Unmarshal(all.find(i.NameClaim), &name) // Anything but a string leaves it empty.
	groups, groupsKnown := all.texts(i.GroupsClaim)
	scopes := all.scopes()
	switch now := time.Now(); {
	case registered.Issuer != i.Issuer:
		return Identity{}, invalid("the token is from another issuer")
	case !registered.Audience.Contains(i.Audience) && !registered.Audience.Contains(i.Audience+upstreamPath):
		return Identity{}, invalid("the token's audience is not " + i.Audience)
	case registered.Expiry == nil:
		return Identity{}, invalid("the token has no expiry")
	case !now.Before(registered.Expiry.Time()):
		return Identity{}, invalid("the token has expired")
	case now.Add(clockSkew).Before(registered.NotBefore.Time()):
		return Identity{}, invalid("the token is not valid yet")
	case name == "" || name == ledger.Local:
		return Identity{}, invalid("the token has no " + i.NameClaim + " claim to name its caller")
	case i.NameClaim == "email" && strings.Trim(string(all["email_verified"]), `"`) == "false":
		return Identity{}, invalid("the token's email address is not verified")
	case !groupsKnown: // To read them as none would get round a rule that denies one.
		return Identity{}, invalid("the token's " + i.GroupsClaim + " claim is not a list of names in the token itself")
	case slices.ContainsFunc(i.Scopes, func(scope string) bool { return !slices.Contains(scopes, scope) }):
		return Identity{}, &refusal{http.StatusForbidden, "insufficient_scope", "the token needs the scopes " + strings.Join(i.Scopes, ", ")}
	}
	return Identity{
		Name:     name,
		Groups:   groups,
		Claims:   payload,
		Owner:    fmt.Sprintf("jwt %q %q %q", i.Issuer, registered.Subject, name),
		operator: i.OperatorGroup != "" && slices.Contains(groups, i.OperatorGroup),
	}, nil
}

type claims map[string]json.RawMessage

// find reads a name such as https://example.com/groups as it is, and otherwise
// one such as realm_access.roles as a path.
func (c claims) find(name string) json.RawMessage {
	if value, ok := c[name]; ok {
		return value
	}
	outer, rest, nested := strings.Cut(name, ".")
	var inner claims
	if !nested || json.Unmarshal(c[outer], &inner) != nil {
		return nil
	}
	return inner.find(rest)
}

// texts reads a claim that is absent, a string or a list of strings.
func (c claims) texts(name string) (_ []string, ok bool) {
	value := c.find(name)
	if value == nil || string(value) == "null" {
		// Entra leaves a long list of groups out, and says where to fetch it.
		return nil, c.find("_claim_names."+name) == nil
	}
	var texts jwt.Audience // which is written in the same two ways
	err := texts.UnmarshalJSON(value)
	return texts, err == nil
}

func (c claims) scopes() []string {
	scope, _ := c.texts("scope")
	scp, _ := c.texts("scp")
	return strings.Fields(strings.Join(append(scope, scp...), " "))
}
