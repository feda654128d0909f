"""Why a shop won or lost, and how far a leaderboard can be trusted."""
