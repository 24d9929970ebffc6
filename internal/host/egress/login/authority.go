package login

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"
)

// Authority signs certificates for one run. Its key is never written anywhere, and only
// that run's sandbox trusts it.
type Authority struct {
	// Certificate is what the sandbox is given to trust.
	Certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority makes one.
func NewAuthority() (a *Authority, err error) {
	a = &Authority{Certificate: template("iflow gate " + rand.Text()[:8])}
	a.Certificate.IsCA, a.Certificate.MaxPathLenZero, a.Certificate.KeyUsage = true, true, x509.KeyUsageCertSign
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, a.Certificate, a.Certificate, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	a.Certificate, err = x509.ParseCertificate(der)
	return a, err
}

// template allows for a sandbox whose clock is behind, and stays under the 398 days that some clients accept.
func template(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.AddDate(0, 0, -1), NotAfter: now.AddDate(1, 0, 0), BasicConstraintsValid: true}
}

// Issue returns a server's certificate for a name or an address.
func (a *Authority) Issue(host string) (*tls.Certificate, error) {
	leaf := template("iflow gate")
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	ip := net.ParseIP(host)
	switch {
	case host == "localhost" || ip.IsLoopback(): // a forwarded port answers to all of these
		leaf.DNSNames, leaf.IPAddresses = []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
	case ip == nil:
		leaf.DNSNames = []string{host}
	}
	if ip != nil {
		leaf.IPAddresses = append(leaf.IPAddresses, ip)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.Certificate, key.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
