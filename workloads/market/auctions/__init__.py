"""What forecasts are worth as bids: auctions and allocation rules against full information."""
