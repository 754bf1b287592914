package main

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

// issueCertificate writes cert.pem and key.pem, dated by their serial number.
func issueCertificate(t *testing.T, serial int64, trusted *x509.CertPool) {
	public, private, err1 := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err2 := x509.CreateCertificate(nil, template, template, public, private)
	key, err3 := x509.MarshalPKCS8PrivateKey(private)
	certPEM, date := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), time.Unix(serial*1000, 0)
	trusted.AppendCertsFromPEM(certPEM)
	if err := errors.Join(err1, err2, err3,
		os.WriteFile("cert.pem", certPEM, 0o600), os.Chtimes("cert.pem", date, date),
		os.WriteFile("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600), os.Chtimes("key.pem", date, date),
	); err != nil {
		t.Fatal(err)
	}
}

func TestServesTLSAndFollowsRenewals(t *testing.T) {
	t.Chdir(t.TempDir())
	trusted := x509.NewCertPool()
	issueCertificate(t, 1, trusted)
	url := originOf(t, "serve", "--tls-cert", "cert.pem", "--tls-key", "key.pem") + "/mcp"

	wantSerial := func(want int64) {
		t.Helper()
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}}
		defer client.CloseIdleConnections()
		response, err := client.Post(url, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}`))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if serial := response.TLS.PeerCertificates[0].SerialNumber.Int64(); serial != want || response.StatusCode != http.StatusOK || response.ProtoMajor != 2 {
			t.Errorf("got %s %s under certificate %d, want %d", response.Proto, response.Status, serial, want)
		}
	}
	wantSerial(1)
	if err := os.WriteFile("cert.pem", []byte("-----BEGIN CERT"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantSerial(1)
	issueCertificate(t, 2, trusted)
	wantSerial(2)
}
