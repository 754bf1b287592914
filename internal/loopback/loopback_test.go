package loopback

import "testing"

func TestHost(t *testing.T) {
	for want, hosts := range map[bool][]string{
		true:  {"localhost", "LocalHost", "127.0.0.1", "127.8.9.10", "::1", "::ffff:127.0.0.1"},
		false: {"", "0.0.0.0", "::", "192.0.2.1", "localhost.example", "app.localhost", "127.0.0.1.example", "127.1", "localhoſt", "localhost:80", "[::1]"},
	} {
		for _, host := range hosts {
			if Host(host) != want {
				t.Errorf("%q: want %v", host, want)
			}
		}
	}
}
