package upstreams

import "testing"

func TestRedactorFindsSecretsWhereverTheyAreGiven(t *testing.T) {
	for secret, cfg := range map[string]Config{
		"hunter22":          {Env: map[string]string{"GITHUB_PAT": "hunter22"}},
		"hunter23":          {Env: map[string]string{"HEADERS": `{"Authorization": "Bearer hunter23"}`}},
		"hunter24":          {Args: []string{"--header", "Authorization: Bearer hunter24"}},
		"hunter25":          {Args: []string{"run", "-e", "API_KEY=hunter25"}},
		"hunter26":          {Env: map[string]string{"DB": "Server=db;Password=hunter26;"}},
		"hunter27":          {Secrets: []string{"hunter27"}},
		"abc_9f8e7d6c5b4a3": {Env: map[string]string{"ACCOUNT": "abc_9f8e7d6c5b4a3"}},
		"9f8e7d6c5b4a39281": {Args: []string{"9f8e7d6c5b4a39281"}},
	} {
		if got := cfg.Redactor()("as " + secret + "."); got != "as [redacted]." {
			t.Errorf("%+v leaves %q", cfg, got)
		}
	}
	const plain = "us-east-1 /srv/notes-2024-archive read-only-everything"
	cfg := Config{Env: map[string]string{"REGION": "us-east-1", "PATH": "/srv/notes-2024-archive"}, Args: []string{"read-only-everything"}}
	if got := cfg.Redactor()(plain); got != plain {
		t.Errorf("got %q", got)
	}
}
