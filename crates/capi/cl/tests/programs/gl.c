// Shares buffers and textures with a context of Mesa's that has no display.
// Arguments: `gl` or `es`, and 1 if the program synchronises the two APIs itself.
#define CL_TARGET_OPENCL_VERSION 300
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glcorearb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(value, expected)                                                      \
    do {                                                                             \
        long got = (long)(value);                                                    \
        if (got != (long)(expected)) {                                               \
            printf("line %d: %ld instead of %ld\n", __LINE__, got, (long)(expected)); \
            exit(1);                                                                 \
        }                                                                            \
    } while (0)
#define REFUSED(call, code) do { EXPECT(call, 0); EXPECT(status, code); } while (0)

enum { W = 5, H = 3 };

static const char *source =
    "kernel void paint(write_only image2d_t to, read_only image2d_t from, global int *counts) {\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    write_imagef(to, at, (float4)(at.x, at.y, read_imagef(from, at).x, 255) / 255);\n"
    "    counts[at.y * get_global_size(0) + at.x] *= 2;\n"
    "}\n";

static GLuint texture(GLenum internal, GLenum layout, GLenum type, const void *pixels) {
    GLuint name;
    glGenTextures(1, &name);
    glBindTexture(GL_TEXTURE_2D, name);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTexImage2D(GL_TEXTURE_2D, 0, internal, W, H, 0, layout, type, pixels);
    return name;
}

int main(int argc, char **argv) {
    int is_embedded = !strcmp(argv[1], "es"), user_sync = atoi(argv[2]);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
    EXPECT(eglInitialize(display, NULL, NULL), EGL_TRUE);
    eglBindAPI(is_embedded ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 2, EGL_NONE};
    EGLContext gl = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    EXPECT(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, gl), EGL_TRUE);

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM, (cl_context_properties)platform, CL_GL_CONTEXT_KHR, 1,
        CL_EGL_DISPLAY_KHR, (cl_context_properties)display, CL_CONTEXT_INTEROP_USER_SYNC, user_sync, 0};
    clGetGLContextInfoKHR_fn info = clGetExtensionFunctionAddressForPlatform(platform, "clGetGLContextInfoKHR");
    cl_gl_context_info current = CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR;
    EXPECT(info(properties, current, sizeof device, &device, NULL), CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR);
    properties[3] = (cl_context_properties)gl;
    EXPECT(info(properties, current, sizeof device, &device, NULL), CL_SUCCESS);
    cl_context context = clCreateContext(properties, 1, &device, NULL, NULL, &status);
    EXPECT(status, CL_SUCCESS);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);

    float blue[W * H];
    int counts[W * H];
    for (int i = 0; i < W * H; i++) blue[i] = 10 * i, counts[i] = i;
    GLuint from = texture(GL_R32F, GL_RED, GL_FLOAT, blue), odd = texture(GL_RGB8, GL_RGB, GL_UNSIGNED_BYTE, NULL);
    GLuint to = texture(GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, NULL), buffer, frame;
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    REFUSED(clCreateFromGLBuffer(context, 0, buffer, &status), CL_INVALID_GL_OBJECT);
    glBufferData(GL_ARRAY_BUFFER, sizeof counts, NULL, GL_DYNAMIC_DRAW);
    glGenFramebuffers(1, &frame);
    glBindFramebuffer(GL_READ_FRAMEBUFFER, frame);
    glFramebufferTexture2D(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, to, 0);

    cl_context plain = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    REFUSED(clCreateFromGLBuffer(plain, 0, buffer, &status), CL_INVALID_CONTEXT);
    REFUSED(clCreateFromGLBuffer(context, CL_MEM_ALLOC_HOST_PTR, buffer, &status), CL_INVALID_VALUE);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_2D, 0, 99, &status), CL_INVALID_GL_OBJECT);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_CUBE_MAP_POSITIVE_X, 0, to, &status), CL_INVALID_GL_OBJECT);
    REFUSED(clCreateFromGLTexture(context, 0, GL_ARRAY_BUFFER, 0, to, &status), CL_INVALID_VALUE);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_2D, 3, to, &status), CL_INVALID_MIP_LEVEL);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_2D, 0, odd, &status), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    cl_mem own = clCreateBuffer(context, 0, 4, NULL, NULL);
    EXPECT(clEnqueueAcquireGLObjects(queue, 1, &own, 0, NULL, NULL), CL_INVALID_GL_OBJECT);
    EXPECT(clEnqueueAcquireGLObjects(queue, 0, &own, 0, NULL, NULL), CL_INVALID_VALUE);

    cl_mem shared[] = {clCreateFromGLTexture(context, CL_MEM_WRITE_ONLY, GL_TEXTURE_2D, 0, to, NULL),
                       clCreateFromGLTexture(context, CL_MEM_READ_ONLY, GL_TEXTURE_2D, 0, from, NULL),
                       clCreateFromGLBuffer(context, CL_MEM_READ_WRITE, buffer, NULL)};
    cl_uint kind, name;
    EXPECT(clGetGLObjectInfo(shared[1], &kind, &name), CL_SUCCESS);
    EXPECT(kind == CL_GL_OBJECT_TEXTURE2D && name == from, 1);
    EXPECT(clGetGLTextureInfo(shared[2], CL_GL_TEXTURE_TARGET, sizeof kind, &kind, NULL), CL_INVALID_GL_OBJECT);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    EXPECT(clBuildProgram(program, 0, NULL, "", NULL, NULL), CL_SUCCESS);
    cl_kernel paint = clCreateKernel(program, "paint", NULL);
    for (int i = 0; i < 3; i++) EXPECT(clSetKernelArg(paint, i, sizeof shared[i], &shared[i]), CL_SUCCESS);

    // This comes after the objects were made, so only an acquire can bring it over.
    glBufferSubData(GL_ARRAY_BUFFER, 0, sizeof counts, counts);
    cl_event gate = clCreateUserEvent(context, NULL);
    if (user_sync) glFinish();
    for (int round = 0; round < 2; round++) {
        EXPECT(clEnqueueAcquireGLObjects(queue, 3, shared, user_sync, user_sync ? &gate : NULL, NULL), CL_SUCCESS);
        EXPECT(clEnqueueNDRangeKernel(queue, paint, 2, NULL, (size_t[]){W, H}, NULL, 0, NULL, NULL), CL_SUCCESS);
        EXPECT(clEnqueueReleaseGLObjects(queue, 3, shared, 0, NULL, NULL), CL_SUCCESS);
    }
    clSetUserEventStatus(gate, CL_COMPLETE);
    if (user_sync) EXPECT(clFinish(queue), CL_SUCCESS);

    unsigned char pixels[W * H][4];
    glReadPixels(0, 0, W, H, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    const int *doubled = glMapBufferRange(GL_ARRAY_BUFFER, 0, sizeof counts, GL_MAP_READ_BIT);
    for (int i = 0; i < W * H; i++) {
        EXPECT(memcmp(pixels[i], (unsigned char[]){i % W, i / W, 10 * i, 255}, 4), 0);
        EXPECT(doubled[i], 4 * i);
    }
    glUnmapBuffer(GL_ARRAY_BUFFER);
    EXPECT(glGetError(), GL_NO_ERROR);
    EXPECT(eglGetCurrentContext(), gl);

    // An object that has grown must fail the command, and not overrun a copy.
    glBufferData(GL_ARRAY_BUFFER, 1 << 20, NULL, GL_DYNAMIC_DRAW);
    glFinish();
    cl_event acquired;
    EXPECT(clEnqueueAcquireGLObjects(queue, 1, &shared[2], 0, NULL, &acquired), CL_SUCCESS);
    EXPECT(clWaitForEvents(1, &acquired), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    puts("done");
}
