// From the lattice's samples to a pixel's colour and coverage, through a Gaussian of SIGMA samples.
layout(binding = 12) uniform sampler2D lit;

out vec4 result;

const int RADIUS = int(2.2 * SIGMA);

void main() {
    ivec2 centre = sample_under(gl_FragCoord.xy, from_window[0].w), last = ivec2(lattice_size) - 1;
    vec4 sum = vec4(0.0);
    float weights = 0.0;
    for (int y = -RADIUS; y <= RADIUS; y++) {
        for (int x = -RADIUS; x <= RADIUS; x++) {
            if (float(x * x + y * y) < 4.9 * SIGMA * SIGMA + 0.5) {
                // A little wider than SIGMA, to make up for the tail that is cut off.
                float weight = exp(-float(x * x + y * y) / (2.8 * SIGMA * SIGMA));
                sum += weight * texelFetch(lit, clamp(centre + ivec2(x, y), ivec2(0), last), 0);
                weights += weight;
            }
        }
    }
    result = vec4(sum.rgb / max(sum.a, 1e-6), min(sum.a / weights, 1.0));
}
