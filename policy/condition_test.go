package policy

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestConditions(t *testing.T) {
	long := `{"l":[` + strings.Repeat("1,", 300) + `1]}`
	for _, c := range []struct{ when, arguments, want string }{
		{`args.n == 9007199254740993`, `{"n":9007199254740993}`, "true"},
		{`args.n == 9007199254740993`, `{"n":9007199254740992}`, "false"},
		{`args.n == 9007199254740993`, `{"n":9.007199254740993e15}`, "true"},
		{`args.n in [9007199254740992, 1]`, `{"n":9007199254740993.0}`, "false"},
		{`args.n == 18446744073709551615u`, `{"n":18446744073709551615}`, "true"},
		{`args.n == 18446744073709551615u`, `{"n":18446744073709551616}`, "false"},
		{`args.n > 100`, `{"n":1e400}`, "true"},
		{`args.n == 1e30`, `{"n":1000000000000000000000000000000}`, "true"},
		{`string(args.n) == "1000000000000000000000000000001"`, `{"n":1000000000000000000000000000001}`, "true"},
		{`args.l == [1]`, `{"l":[1e30]}`, "false"},
		{`args.n + 1 > 0`, `{"n":1e30}`, "no such overload"},
		{`args.n <= 100`, `{"n":100.00000000000000000001}`, "false"},
		{`args.n <= 100 && args.n == 99.9`, `{"n":99.9}`, "true"},
		{`args.n < 5.5`, `{"n":5}`, "true"},
		{`args.a.b[0] == null`, `{"a":{"b":[null]}}`, "true"},
		{`args.path == "/a"`, `{"p\u0061th":"\u002fa"}`, "true"},
		{`args.owner == caller && "dev" in groups && claims.level >= 3`, `{"owner":"bot"}`, "true"},
		{`args.force`, `{}`, "no such key: force"},
		{`args.?force.orValue(false)`, ``, "false"},
		{`args.force`, `{"force":"yes"}`, "neither true nor false"},
		{`has(args.a)`, `{"a":1,"a":2}`, "given twice"},
		{`args.l.all(a, args.l.all(b, args.l.all(c, a == c)))`, long, "cost limit exceeded"},
		{`args.l.all(a, args.l.all(b, args.l.all(c, a == c))) || true`, long, "cost limit exceeded"},
		{`args.s.contains(args.s + "b")`, `{"s":"` + strings.Repeat("a", 50_000) + `"}`, "cost limit exceeded"},
		{`args.p.within("/srv/a")`, `{"p":"/srv/a"}`, "true"},
		{`args.p.within("/srv/a/")`, `{"p":"/srv//b/../a/c"}`, "true"},
		{`args.p.within("/")`, `{"p":"/srv"}`, "true"},
		{`args.p.within("/srv/a")`, `{"p":"/srv/ab"}`, "false"},
		{`args.p.within("/srv/a")`, `{"p":"/srv/a/../b"}`, "false"},
		{`args.p.within("/srv/a")`, `{"p":"/etc/b\u0000/../../srv/a/c"}`, "without a NUL"},
		{`args.p.within("/srv/a")`, `{"p":"a/c"}`, "absolute paths"},
		{`args.p.within("/srv/a")`, `{"p":"/srv/a/..\\b"}`, "forward slashes"},
		{`args.p.within("/srv/a")`, `{"p":"/srv/A/b"}`, "spell its folder exactly"},
		{`args.p.within("/café")`, `{"p":"/cafe\u0301/b"}`, "spell its folder exactly"},
		{`args.p.within("C:/srv")`, `{"p":"c:\\..\\SRV\\a"}`, "true"},
		{`args.p.within("C:/srv")`, `{"p":"D:\\srv\\a"}`, "false"},
		{`args.p.within("C:/srv")`, `{"p":"/srv/a"}`, "drive letter"},
		{`args.p.within("/srv")`, `{"p":5}`, "no such overload"},
	} {
		// An error must deny even in a rule that allows, and must not fall through.
		p := mustNew(t, []Rule{{Name: "true", Effect: Allow, When: c.when}, {Name: "false", Effect: Allow}})
		caller := Caller{Name: "bot", Groups: []string{"dev"}, Claims: json.RawMessage(`{"level":3}`)}
		d := p.For(caller).Decide(tool("u", "t"), json.RawMessage(c.arguments))
		if d.Err == nil && d.Rule != c.want || d.Err != nil && (d.Effect != Deny || len(c.want) <= len("false") || !strings.Contains(d.Err.Error(), c.want)) {
			t.Errorf("%s on %.80s: got %+v, want %s", c.when, c.arguments, d, c.want)
		}
	}
}
