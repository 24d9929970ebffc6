package guest

import "io"

// duplex joins the two directions of the link. Closing it closes the outgoing
// one, which makes the host close the other.
type duplex struct {
	io.Reader
	io.WriteCloser
}
