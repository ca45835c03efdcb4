// Shades each sample once, however many faces were drawn over it.
#include "shade.glsl"

out vec4 result;

void main() {
    ivec2 place = ivec2(gl_FragCoord.xy);
    result = vec4(min(shade(surface_at(place), point_at(place), 1.0), 1000.0), 1.0);
}
