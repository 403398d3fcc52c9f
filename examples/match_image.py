"""Register a radar image to a hedge map, and list the hedges that are gone.

Usage: python examples/match_image.py [FOLDER]

The image and the map are the simulated ones in data/. With a folder, the report goes there.
"""

import sys
from pathlib import Path

import superclique

DATA = Path(__file__).resolve().parents[1] / "data"

result = superclique.match(DATA / "simulated_radar.tif", DATA / "simulated_hedges.gpkg")
print(result)
if result.verdict != "registered":
    sys.exit(3)

print("\nThe stretches that are most probably gone:")
print(result.gone.nlargest(5, "probability")[["map_id", "probability", "length"]].round(2))

# Anything measured in the image can now be placed on the map.
seen_at = [[500_000.0, 6_200_000.0]]
print(f"\n{seen_at[0]} in the image is {result.to_map(seen_at)[0].round(1).tolist()} on the map.")

if len(sys.argv) > 1:
    superclique.write_results(result, sys.argv[1])
    print(f"Open {Path(sys.argv[1], 'report.html')}")
