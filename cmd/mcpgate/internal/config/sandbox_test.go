package config

import "testing"

func TestASandboxWithNoValueIsRefused(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{"upstreams:\n  a:\n    command: x\n    sandbox:\n    #  read: [docs]\n", "upstreams.a.sandbox: has no value"},
		{"upstreams:\n  a:\n    command: x\n    sandbox:\n      network:\n", "upstreams.a.sandbox.network: has no value"},
		// A client's entry may have keys that we do not know, so nothing else catches this indentation.
		{"mcpServers:\n  a:\n    command: x\n    sandbox:\n    network: false\n", "mcpServers.a.sandbox: has no value"},
	} {
		_, err := load(t, c.file)
		contains(t, err, c.want)
	}
}

func TestASandboxProtectsEveryEnvFile(t *testing.T) {
	cfg := mustLoad(t, `
upstreams:
  confined: {command: x, env_file: own.env, sandbox: true}
  later: {command: x, env_file: notes/missing.env}
-- own.env --
A=1
`)
	equal(t, cfg.Upstreams[0].Sandbox.Protected, []string{cfg.Path(), cfg.LockFile(), inHome("own.env"), inHome("notes/missing.env")})
}
