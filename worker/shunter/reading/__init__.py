"""Reading a mail or a ticket: finding what its sender wrote among markup, quotes, signatures and templates."""
