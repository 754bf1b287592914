package policy

import (
	"encoding/json"
	"strings"
	"testing"
)

func mustNew(t *testing.T, rules []Rule, limits ...Limit) *Policy {
	t.Helper()
	p, err := New(rules, limits)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func tool(upstream, name string) Target { return Target{Kind: Tool, Upstream: upstream, Name: name} }

func summary(d Decision) string { return string(d.Effect) + " " + d.Rule }

func TestFirstMatchDecides(t *testing.T) {
	p := mustNew(t, []Rule{
		{Name: "no-drop", Effect: Deny, Match: Match{Upstreams: []string{"db"}, Tools: []string{"drop_*"}}},
		{Name: "admins", Effect: Allow, Match: Match{Groups: []string{"admin*"}}},
		{Name: "staff", Effect: Ask, Match: Match{Claims: map[string][]string{"email": {"*@corp.example"}, "email_verified": {"true"}}}},
		{Name: "roles", Effect: Allow, Match: Match{Claims: map[string][]string{"realm.roles": {"dba"}}}},
		{Name: "url", Effect: Allow, Match: Match{Claims: map[string][]string{"https://corp.example/id": {"9007199254740993"}}}},
		{Effect: Allow, Match: Match{Callers: []string{"ci-?"}, Prompts: []string{"*"}}},
		{Name: "readers", Effect: Allow, Match: Match{Callers: []string{"reader"}, ReadOnly: true}},
	})
	claims := func(text string) Caller { return Caller{Claims: json.RawMessage(text)} }
	admin, query := Caller{Groups: []string{"x", "admins"}}, tool("db", "query")
	for _, c := range []struct {
		caller Caller
		target Target
		want   string
	}{
		{admin, tool("db", "drop_table"), "deny no-drop"},
		{admin, tool("files", "drop_table"), "allow admins"},
		{admin, Target{Kind: Prompt, Upstream: "db", Name: "drop_table"}, "allow admins"},
		{Caller{Name: "admins"}, query, "deny default"},
		{claims(`{"email":"a@corp.example","email_verified":true}`), query, "ask staff"},
		{claims(`{"email":"a@corp.example"}`), query, "deny default"},
		{claims(`{"email":"a@corp.example.org","email_verified":true}`), query, "deny default"},
		{claims(`{"realm":{"roles":["dev","dba"]}}`), query, "allow roles"},
		{claims(`{"https://corp.example/id":9007199254740993}`), query, "allow url"},
		{claims(`{"https://corp.example/id":9007199254740992}`), query, "deny default"},
		{Caller{Groups: admin.Groups, Claims: json.RawMessage(`{"a":1,"a":2}`)}, query, "deny default"},
		{Caller{Name: "ci-1"}, Target{Kind: Prompt, Name: "review"}, "allow rules[5]"},
		{Caller{Name: "ci-1"}, query, "deny default"},
		{Caller{Name: "reader"}, query, "deny default"},
		{Caller{Name: "reader"}, Target{Kind: Tool, Name: "query", ReadOnly: true}, "allow readers"},
		{Caller{Name: "reader"}, Target{Kind: Resource, Name: "db://a"}, "allow readers"},
	} {
		view := p.For(c.caller)
		if got, foreseen := summary(view.Decide(c.target, nil)), summary(view.Foresee(c.target)); got != c.want || foreseen != c.want {
			t.Errorf("%s %s on %v: decided %q and foresaw %q, want %q", c.caller.Name, c.caller.Claims, c.target, got, foreseen, c.want)
		}
	}
}

func TestNoPolicyAllowsAndAnEmptyOneDenies(t *testing.T) {
	var none *Policy
	if got := none.For(Caller{}).Decide(tool("a", "b"), nil).Effect; got != Allow {
		t.Errorf("no policy: %s", got)
	}
	if got := mustNew(t, nil).For(Caller{}).Decide(tool("a", "b"), nil).Effect; got != Deny {
		t.Errorf("an empty policy: %s", got)
	}
}

func TestForeseeHidesOnlyWhatNoArgumentsAllow(t *testing.T) {
	allow := Rule{Name: "rest", Effect: Allow}
	for _, c := range []struct {
		rules []Rule
		want  string
	}{
		{[]Rule{{Effect: Deny, When: `args.force`}, allow}, "allow rest"},
		{[]Rule{{Effect: Deny, When: `args.force`}}, "deny default"},
		{[]Rule{{Effect: Ask, When: `args.n < 3`}, {Effect: Deny}}, "ask rules[0]"},
		{[]Rule{{Effect: Allow, When: `"ops" in groups`}}, "deny default"},
		{[]Rule{{Effect: Deny, When: `caller == "bot" && upstream == "db" && name == "query"`}, allow}, "deny rules[0]"},
		{[]Rule{{Effect: Allow, When: `claims.level > 2`}, allow}, "deny rules[0]"},
	} {
		if got := summary(mustNew(t, c.rules).For(Caller{Name: "bot"}).Foresee(tool("db", "query"))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.rules[0].When, got, c.want)
		}
	}
}

func TestNoSpellingOfAURIGetsRoundARule(t *testing.T) {
	view := mustNew(t, []Rule{
		{Effect: Deny, Match: Match{Resources: []string{"file:///srv/keys/*", "*.env", "db://main/users/*"}}},
		{Effect: Allow, Match: Match{Resources: []string{"file:///srv/*", "file://localhost/*", "db://*"}}},
	}).For(Caller{})
	for uri, want := range map[string]Effect{
		"file:///srv/a/b.txt":          Allow,
		"file:///srv/a%20b/100%":       Allow,
		"file:///srv/a/../b/":          Allow,
		"db://main/orders?id=1":        Allow,
		"file:///srv/keys/a":           Deny,
		"file:///srv/a/../keys/a":      Deny,
		"file:///srv/../other":         Deny,
		"file:///srv/%2e%2E%2fother%":  Deny,
		"file:///srv/.\t./other":       Deny,
		`file:///srv/..\other`:         Deny,
		"file:///srv/%6beys/a":         Deny,
		"file:///srv//keys/a":          Deny,
		"file://localhost/srv/keys/a":  Deny,
		"file:///srv/.env?x":           Deny,
		"file:///srv/.env#x":           Deny,
		"file:///srv/.env \x01":        Deny,
		"file:///other/../srv/a/b.txt": Deny,
		"db://MAIN/users/1":            Deny,
		"":                             Deny,

		// Each is file:///srv/keys/a to some server, and not once all is undone.
		"file:///srv/a%2Fb/../keys/a":     Deny,
		`file:///srv/a\b/%2e./keys/a`:     Deny,
		"file:///srv/a/../keys//../a":     Deny,
		"file:///srv/a%2Fb//c..d?up=/../": Allow,
	} {
		if got := view.Decide(Target{Kind: Resource, Name: uri}, nil).Effect; got != want {
			t.Errorf("%q, read as %q: got %s, want %s", uri, normalizeURI(uri), got, want)
		}
	}
}

func TestATemplateIsListedIfSomeOfItsResourcesAreAllowed(t *testing.T) {
	view := mustNew(t, []Rule{
		{Effect: Deny, Match: Match{Resources: []string{"db://users/*", "file:///srv/keys/*"}}},
		{Effect: Allow, Match: Match{Resources: []string{"db://*", "file:///srv/*.md", "log://today"}}},
	}).For(Caller{})
	for template, want := range map[string]Effect{
		"db://users/{id}":        Deny,
		"db://{table}/{id}":      Allow,
		"file:///{+path}":        Allow,
		"file:///srv/{name}.key": Deny,
		"file:///home/{name}":    Deny,
		"log://{day}":            Allow,
		"log://old/{day}":        Deny,
		"log://yesterday":        Deny,
	} {
		if got := view.Foresee(Target{Kind: Template, Name: template}).Effect; got != want {
			t.Errorf("%s: got %s, want %s", template, got, want)
		}
	}
}

func TestEachMistakeIsNamed(t *testing.T) {
	_, err := New([]Rule{
		{Name: "a"},
		{Name: "a", Effect: Deny, Match: Match{Tools: []string{"{write,edit}_file"}}},
		{Effect: Deny, When: `arguments.x`},
		{Effect: Deny, When: `caller`},
		{Effect: Deny, When: `args.x.matches("(")`},
		{Effect: Deny, When: `args.x ==`},
	}, []Limit{{Name: DefaultRule, Per: "day"}})
	for _, want := range []string{
		"rules[0]: a rule needs an effect", `rules[1].name: the name "a" is taken`, "rules[1].tools: ",
		"rules[2].when: at 1:1 of the condition: undeclared reference to 'arguments'; a condition sees args",
		"rules[3].when: a condition must be true or false", "rules[4].when: ", "rules[5].when: at 1:10",
		"limits[0].name: ", "limits[0]: a limit needs a rate", "limits[0].per: ",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in:\n%v", want, err)
		}
	}
}
