// Package signin serves the pages on which callers sign in to upstreams, and out.
//
// A link could be passed to someone else, whose account would then become its
// maker's. So the person at the browser first proves that they are the link's
// caller, with their token or at the OIDC issuer, and a cookie ties each later
// step to that browser. All state is in the ledger, so any replica can take any step.
package signin

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/time/rate"

	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/oauth"
)

const maxFormBytes = 32 << 10

type pages struct {
	gate   *auth.Gate
	logins func(upstream string) *credential.Logins
	// anonymous bounds the sign-ins at the issuer, which anyone can begin.
	anonymous *rate.Limiter
}

// A visit is one request to a page of one upstream.
type visit struct {
	*pages
	*credential.Logins
	w http.ResponseWriter
	r *http.Request
}

// Handler serves the pages of the upstreams for which logins does not return nil,
// and passes every other request to next.
func Handler(gate *auth.Gate, logins func(upstream string) *credential.Logins, next http.Handler) http.Handler {
	p := &pages{gate, logins, rate.NewLimiter(10, 200)}
	mux := http.NewServeMux()
	mux.Handle("/", next)
	for pattern, serve := range map[string]func(visit) error{
		"GET /login/{upstream}/{link}":      visit.showLink,
		"POST /login/{upstream}/{link}":     visit.followLink,
		"GET /login/{upstream}/callback":    visit.finishLogin,
		"GET /login/{upstream}/client.json": visit.describeClient,
		"GET " + identityCallback:           visit.finishIdentifying,
		"GET /logout/{upstream}":            visit.showSignOut,
		"POST /logout/{upstream}":           visit.signOut,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			upstream := r.PathValue("upstream")
			if upstream == "" {
				_, upstream, _ = strings.Cut(r.URL.Query().Get("state"), ".") // The name follows the random part.
			}
			v := visit{p, p.logins(upstream), w, r}
			if v.Logins == nil {
				next.ServeHTTP(w, r)
				return
			}
			protect(w.Header())
			r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
			if err := serve(v); err != nil {
				v.showError(err)
			}
		})
	}
	return mux
}

// showLink does not use the link up, since chat programs fetch links to preview them.
func (v visit) showLink() error {
	link, err := v.link(v.r.PathValue("link"))
	if err != nil {
		return err
	}
	v.setCookie()
	v.show(http.StatusOK, page{
		Title: "Sign in to " + v.Upstream, AskToken: !link.JWT, AskIssuer: link.JWT,
		Text: "mcpgate will use your account at " + v.host() + " for the calls that you make through it. First, show that this link was made for you.",
	})
	return nil
}

func (v visit) link(id string) (link credential.Link, _ error) {
	found, err := v.Vault.Get(v.r.Context(), v.LinkKey(id), &link)
	if err == nil && !found {
		err = errLinkGone
	}
	return link, err
}

func (v visit) followLink() error {
	id := v.r.PathValue("link")
	link, err := v.link(id)
	if err == nil {
		err = v.checkForm()
	}
	switch {
	case err != nil:
		return err
	case link.JWT:
		return v.beginIdentifying(id)
	}
	return v.beginLogin(id, v.r.PostFormValue("token"))
}

func (v visit) showSignOut() error {
	v.setCookie()
	v.show(http.StatusOK, page{
		Title: "Sign out of " + v.Upstream, AskToken: true, AskIssuer: v.gate.OIDC() != nil,
		Text: "mcpgate will delete your login to " + v.host() + ". First, show who you are.",
	})
	return nil
}

// signOut also takes a bearer token, which no other site can make a browser send.
func (v visit) signOut() error {
	if token := auth.Bearer(v.r.Header); token != "" {
		return v.deleteLogin(token)
	}
	if err := v.checkForm(); err != nil {
		return err
	}
	if v.r.PostFormValue("issuer") != "" {
		return v.beginIdentifying("")
	}
	return v.deleteLogin(v.r.PostFormValue("token"))
}

func (v visit) deleteLogin(token string) error {
	who, err := v.identify(token)
	if err != nil {
		return err
	}
	if err := v.SignOut(v.r.Context(), who.Owner); err != nil {
		return err
	}
	v.Log.Info("a caller signed out", "caller", who.Name)
	v.show(http.StatusOK, page{Title: "Signed out of " + v.Upstream, Text: "mcpgate no longer has a login for " + who.Name + "."})
	return nil
}

func (v visit) identify(token string) (auth.Identity, error) {
	if token = strings.TrimPrefix(strings.TrimSpace(token), "Bearer "); token == "" {
		return auth.Identity{}, &pageError{http.StatusForbidden, "Go back, and give the token with which your client reaches mcpgate."}
	}
	who, err := v.gate.Identify(v.r.Context(), token)
	if err != nil {
		return who, &pageError{http.StatusForbidden, "mcpgate cannot tell who you are: " + err.Error() + "."}
	}
	return who, nil
}

// describeClient serves a client ID metadata document.
func (v visit) describeClient() error {
	description := oauth.Describe(v.PageURL("callback"))
	description.ClientID = v.PageURL("client.json")
	v.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(v.w).Encode(description)
}

// host names the upstream's server to a person.
func (v visit) host() string {
	u, _ := url.Parse(v.Client.URL) // It was checked at the start.
	return u.Host
}

func (v visit) secure() bool { return strings.HasPrefix(v.PublicURL, "https:") }

func (v visit) cookieName() string {
	if v.secure() {
		return "__Host-mcpgate-login"
	}
	return "mcpgate-login"
}

// browser returns the random value that tells this browser from others, or "".
func (v visit) browser() string {
	if cookie, err := v.r.Cookie(v.cookieName()); err == nil {
		return cookie.Value
	}
	return ""
}

func (v visit) setCookie() {
	http.SetCookie(v.w, &http.Cookie{ //nolint:gosec // It is secure wherever the gateway is not on loopback.
		Name: v.cookieName(), Value: cmp.Or(v.browser(), rand.Text()), Path: "/", MaxAge: int(3 * credential.LinkLifetime.Seconds()),
		Secure: v.secure(), HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

// checkForm refuses a form that another site has had the browser send. With its
// own token in that, the site could begin its own sign-in in a visitor's browser.
func (v visit) checkForm() error {
	if v.browser() == "" || http.NewCrossOriginProtection().Check(v.r) != nil {
		return &pageError{http.StatusForbidden, "The form did not come from mcpgate's own page, or this browser refuses cookies. Open the link again."}
	}
	return nil
}
