package link

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
)

// A link is sealed with TLS where commands can open the guest's descriptors, as
// they can under gVisor. They can then break the link, but neither read nor use
// it. The ends need no proof of who they are, since the handshake is over before
// the first command starts.

// SealHost seals the host's end of a connection, for [Connect].
func SealHost(conn io.ReadWriteCloser) io.ReadWriteCloser {
	config := &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS13, DynamicRecordSizingDisabled: true}
	return sealed{tls.Client(bareConn{rw: conn}, config), conn}
}

// SealGuest seals the guest's end, for [Serve].
func SealGuest(conn io.ReadWriteCloser) (io.ReadWriteCloser, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true}
	return sealed{tls.Server(bareConn{rw: conn}, config), conn}, nil
}

// sealed closes without TLS's farewell, which could block on a full pipe.
type sealed struct {
	io.ReadWriter
	io.Closer
}

// bareConn is as much of a [net.Conn] as TLS uses to read and write.
type bareConn struct {
	net.Conn
	rw io.ReadWriter
}

func (c bareConn) Read(p []byte) (int, error)  { return c.rw.Read(p) }
func (c bareConn) Write(p []byte) (int, error) { return c.rw.Write(p) }
func (bareConn) RemoteAddr() net.Addr          { return &net.UnixAddr{} }
